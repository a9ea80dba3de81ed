-- What a worker's sandbox holds and runs: Docker Engine, the command, and then its own removal.
local Client = require "sbx.remote.daytona.client"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local worker = {}

worker.RECIPE = [[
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
---@param crew sbx.Crew
---@param number integer
function worker.launch(sandbox, crew, number)
  local client, envs, line = sandbox.client, {}, {}
  local function add(words)
    for _, word in ipairs(words) do
      line[#line + 1] = text.shell_word(tostring(word))
    end
  end
  for name, value in pairs(crew.secrets) do
    envs[name] = value
  end

  local seconds = math.ceil(math.min(SECONDS_FOR_ENGINE, client.settings.patience))
  add { "sh", "-c", LAUNCH, "launch", seconds }
  if not crew.keep then
    envs.SBX_DAYTONA_HEADERS = removal_headers(client.settings)
    local url = client.settings.url .. "/sandbox/" .. Client.escape(sandbox.id)
    add { "sh", "-c", RUN_AND_GO, "worker", url }
  end
  add(crew.command)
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

return worker
