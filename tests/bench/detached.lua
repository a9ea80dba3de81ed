-- Times what a detached run costs beside its trials, on the stand-in for Daytona:
-- tests/bench/detached.lua [TRIALS]
package.path = "tests/?.lua;tests/?/init.lua;" .. package.path
local account = require "remote.account"
local runs = require "support.runs"
local sbx = require "sbx"

local TRIALS, ATTEMPTS = math.tointeger(arg[1] or 10000), 10

local SUITE = [[
  tasks = function()
    local tasks = {}
    for n = 1, %d do tasks[n] = { id = "task-" .. n } end
    return tasks
  end,
  run = function(task, trial)
    trial:save("agent.log", ("a line of the tests' output\n"):rep(1100))
    return trial:ask { prompt = "Say it.", reference = task.id }
  end,]]

local me <close> = account.new { ["quiz.lua"] = runs.quiz(SUITE:format(TRIALS // ATTEMPTS)) }

local function timed(name, action)
  local started = sbx.now()
  local result = action()
  local seconds = sbx.now() - started
  print(("%-12s %7.2f s, %.3f ms a trial"):format(name, seconds, 1000 * seconds / TRIALS))
  return result
end

local id = timed("launch", function()
  return me:launch { "quiz.lua", "--workers=1", "--attempts=" .. ATTEMPTS }
end)
timed("work", function()
  while me.service:sandboxes("worker")[1] do
    sbx.sleep(0.2)
  end
end)
for _, action in ipairs { "status", "pull" } do
  timed(action, function()
    me:remote(0, { action, id })
  end)
end
local bytes = sbx.host.exec({ "du", "--summarize", "--bytes", me.service.vault }).stdout:match "%d+"
print(("%.1f KiB of the vault a trial, 30.1 of them its own log"):format(bytes / TRIALS / 1024))
