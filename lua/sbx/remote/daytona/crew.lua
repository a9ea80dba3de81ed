-- Starting, listing and stopping workers, each of which is a labelled sandbox.
local Client = require "sbx.remote.daytona.client"
local Sandbox = require "sbx.remote.daytona.sandbox"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local worker = require "sbx.remote.daytona.worker"

local crews = {}

local AT_ONCE = 8

-- So many in a row mean that the quota is used up, or that something is wrong for all.
local MOST_FAILURES = 3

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
---@param crew sbx.Crew
---@return table<integer, string> failures
function crews.start(client, vault, volumes, crew)
  local failures, in_a_row, last_failure = {}, 0, nil
  for name, secret in pairs(crew.secrets) do
    if not utf8.len(secret) then
      errors.usage("%s is not UTF-8 text, which is all that Daytona's API can carry", name)
    end
    client:hide(secret)
  end
  for _, number in ipairs(crew.numbers) do
    failures[number] = "interrupted"
  end

  -- One that is abandoned before it has started then costs minutes, and not a day.
  local first_ttl = math.min(crew.ttl, 2 * client.settings.patience)

  local function start_one(number)
    if last_failure then
      failures[number] = "not tried, since others failed: " .. last_failure
      return
    end
    local sandbox = Sandbox.new(client, ("%s-%d"):format(crew.run, number))
    local started, failure = pcall(function()
      sandbox:create {
        snapshot = crew.image.name,
        labels = labels(vault, crew.run, number),
        volumes = volumes,
        ttl = first_ttl,
      }
      if first_ttl < crew.ttl then
        sandbox:set_ttl(crew.ttl)
      end
      worker.launch(sandbox, crew, number)
    end)
    in_a_row = started and 0 or in_a_row + 1
    last_failure = last_failure or in_a_row >= MOST_FAILURES and tostring(failure)
    failures[number] = not started and tear_down(sandbox, failure) or nil
    if not (started or errors.is(failure, "remote") or errors.is(failure, "usage")) then
      error(failure, 0)
    end
  end

  local finished, failure = pcall(concurrent.parallel, crew.numbers, AT_ONCE, start_one)
  if not (finished or errors.is(failure, "cancelled")) then
    error(failure, 0)
  end
  return failures
end

---@param client sbx.DaytonaClient
---@param vault string
---@return sbx.Presence[]
function crews.list(client, vault)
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
function crews.stop(client, vault, run)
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

return crews
