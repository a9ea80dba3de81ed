-- Starting, listing and stopping workers, each of which is a labelled sandbox. It runs Docker
-- Engine, the command, and then its own removal.
local Client = require "sbx.remote.daytona.client"
local Sandbox = require "sbx.remote.daytona.sandbox"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local workers = {}

local AT_ONCE = 8

-- So many in a row mean that the quota is used up, or that something is wrong for all.
local MOST_FAILURES = 3

workers.RECIPE = [[
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    curl docker.io iptables \
 && rm -rf /var/lib/apt/lists/*
]]

local SECONDS_FOR_ENGINE = 60

-- It takes the seconds to wait for the engine, and then what to leave running. Run twice, it does
-- that once. Daytona may have started the engine already. On cgroup v2 only a group without
-- processes can pass its controllers on, so those of the sandbox move down first.
local LAUNCH = [[
answers() {
  curl --silent --fail --max-time 5 --noproxy '*' --unix-socket /var/run/docker.sock \
    http://docker/_ping >/dev/null
}
if ! answers; then
  (
    cd /sys/fs/cgroup && [ -f cgroup.subtree_control ] && mkdir -p init || exit
    for pid in $(cat cgroup.procs); do echo "$pid" >init/cgroup.procs; done
    for name in $(cat cgroup.controllers); do echo "+$name" >cgroup.subtree_control; done
  ) 2>/dev/null
  env -i PATH="$PATH:/usr/sbin:/sbin" setsid dockerd </dev/null >>/tmp/dockerd.log 2>&1 &
  deadline=$(($(date +%s) + $1))
  until answers; do
    if [ "$(date +%s)" -ge "$deadline" ]; then
      tail -n 3 /tmp/dockerd.log
      exit 1
    fi
    sleep 0.2
  done
fi
shift
if mkdir /tmp/sbx-worker 2>/dev/null; then
  setsid "$@" </dev/null >/tmp/sbx-worker/log 2>&1 &
fi]]

-- It takes the sandbox's URL, and then the command. The shell's printf is no process, so the key
-- is in no command line.
local RUN_AND_GO = [[
headers=$SBX_DAYTONA_HEADERS url=$1
unset SBX_DAYTONA_HEADERS
shift
"$@"
printf '%s\n' "$headers" | curl --silent --show-error --fail --max-time 60 --retry 10 \
  --retry-all-errors --noproxy localhost,127.0.0.1 --header @- --request DELETE --url "$url"]]

---@param settings sbx.DaytonaSettings
---@return string
local function removal_headers(settings)
  return "Authorization: Bearer "
    .. settings.worker_key
    .. (settings.organisation and "\nX-Daytona-Organization-ID: " .. settings.organisation or "")
end

---Returns once the command has been started. Its secrets travel in this request alone, since
---whoever may read a sandbox's description sees the variables that it was made with.
---@param sandbox sbx.DaytonaSandbox
---@param launch sbx.WorkerGroup
---@param number integer
local function start_command(sandbox, launch, number)
  local client, envs, line = sandbox.client, {}, {}
  local function add(words)
    for _, word in ipairs(words) do
      line[#line + 1] = text.shell_word(tostring(word))
    end
  end
  for name, value in pairs(launch.secrets) do
    envs[name] = value
  end

  local seconds = math.ceil(math.min(SECONDS_FOR_ENGINE, client.settings.patience))
  add { "sh", "-c", LAUNCH, "launch", seconds }
  if not launch.keep then
    envs.SBX_DAYTONA_HEADERS = removal_headers(client.settings)
    local url = client.settings.url .. "/sandbox/" .. Client.escape(sandbox.id)
    add { "sh", "-c", RUN_AND_GO, "worker", url }
  end
  add(launch.command)
  add { number }

  local reply = client:object(sandbox:inside {
    "POST",
    "/process/execute",
    json = { command = table.concat(line, " "), envs = envs, timeout = seconds + 20 },
    timeout = seconds + 30,
  })
  if json.get("number", reply, "exitCode") ~= 0 then
    local said = client:quote(json.get("string", reply, "result"))
    Client.fail("Docker Engine did not start in the sandbox: %s", said)
  end
end

---@param vault string
---@param run? string
---@param number? integer
---@return table<string, string>
local function labels(vault, run, number)
  return {
    ["sbx.role"] = "worker",
    ["sbx.vault"] = vault,
    ["sbx.run"] = run,
    ["sbx.worker"] = number and tostring(number),
  }
end

---@param sandbox sbx.DaytonaSandbox
---@param failure any
---@return string reason
local function tear_down(sandbox, failure)
  local removed, hindrance = pcall(concurrent.shielded, function()
    sandbox:remove()
  end)
  return removed and tostring(failure)
    or ("%s; it may stay until its time to live is over, since %s"):format(failure, hindrance)
end

---After Ctrl-C too it returns, so that the caller can tell which workers are running.
---@param client sbx.DaytonaClient
---@param vault string
---@param volumes table[]
---@param launch sbx.WorkerGroup
---@return table<integer, string> failures
function workers.start(client, vault, volumes, launch)
  local failures, in_a_row, last_failure = {}, 0, nil
  for name, secret in pairs(launch.secrets) do
    if not utf8.len(secret) then
      errors.usage("%s is not UTF-8 text, which is all that Daytona's API can carry", name)
    end
    client:hide(secret)
  end
  for _, number in ipairs(launch.numbers) do
    failures[number] = "interrupted"
  end

  -- One that is abandoned before it has started then costs minutes, and not a day.
  local first_ttl = math.min(launch.ttl, 2 * client.settings.patience)

  local function start_one(number)
    if last_failure then
      failures[number] = "not tried, since others failed: " .. last_failure
      return
    end
    local sandbox = Sandbox.new(client, ("%s-%d"):format(launch.run, number))
    local started, failure = pcall(function()
      sandbox:create {
        snapshot = launch.image.name,
        labels = labels(vault, launch.run, number),
        volumes = volumes,
        ttl = first_ttl,
      }
      if first_ttl < launch.ttl then
        sandbox:set_ttl(launch.ttl)
      end
      start_command(sandbox, launch, number)
    end)
    in_a_row = started and 0 or in_a_row + 1
    last_failure = last_failure or in_a_row >= MOST_FAILURES and tostring(failure)
    failures[number] = not started and tear_down(sandbox, failure) or nil
    if not (started or errors.is(failure, "remote") or errors.is(failure, "usage")) then
      error(failure, 0)
    end
  end

  local finished, failure = pcall(concurrent.parallel, launch.numbers, AT_ONCE, start_one)
  if not (finished or errors.is(failure, "cancelled")) then
    error(failure, 0)
  end
  return failures
end

---@param client sbx.DaytonaClient
---@param vault string
---@return sbx.Presence[]
function workers.list(client, vault)
  local present = {}
  for _, description in ipairs(Sandbox.list(client, labels(vault))) do
    local run = json.get("string", description, "labels", "sbx.run") or ""
    local number = json.get("string", description, "labels", "sbx.worker") or ""
    local is_ours = run:find "^[%w-]+$" and #number < 10 and number:find "^[1-9]%d*$"
    if is_ours and not Sandbox.is_over(description) then
      local state = Sandbox.state_of(description)
      local remark = state ~= "started" and "its sandbox is " .. client:quote(state) or nil
      present[#present + 1] = { run = run, number = tonumber(number), remark = remark }
    end
  end
  return present
end

---A list may lack a worker that has just been started, so there is a second one after the lag.
---@param client sbx.DaytonaClient
---@param vault string
---@param run string
function workers.stop(client, vault, run)
  local caught_up, seen, hindrances = core.now() + client.settings.lag, {}, {}
  local function remove(description)
    if not seen[description.id] then
      seen[description.id] = true
      local _, message = errors.returning(errors.of_outside, function()
        Sandbox.of(client, description):remove()
      end)
      hindrances[#hindrances + 1] = message
    end
  end
  concurrent.parallel(Sandbox.list(client, labels(vault, run)), AT_ONCE, remove)
  concurrent.sleep(math.max(caught_up - core.now(), 0))
  concurrent.parallel(Sandbox.list(client, labels(vault, run)), AT_ONCE, remove)
  if hindrances[1] then
    Client.fail("%s of %s may be left: %s", text.count(#hindrances, "worker"), run, hindrances[1])
  end
end

return workers
