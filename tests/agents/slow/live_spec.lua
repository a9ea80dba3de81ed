-- The real agents in a sandbox that is graded live.
local model = require "support.model"
local runs = require "support.runs"
local trials = require "agents.trials"

local START = "nohup sleep 600 > /dev/null 2>&1 & echo $! > /tmp/daemon"

local SUITE = runs.chore [[
  run = function(_, trial)
    return trial:solve(trial:workspace(), {
      prompt = "Leave a daemon running.",
      verify = function(box)
        local sleeps = box:exec "grep -q sleeping /proc/$(cat /tmp/daemon)/status".ok
        return { score = sleeps and 1 or 0, feedback = "There is none." }
      end,
    })
  end,]]

describe("what an agent started in the background", function()
  for _, agent in ipairs { "claude-code", "mini-swe-agent", "opencode", "pi" } do
    local function run_with(script, flag)
      local endpoint <close> = model.serve(script)
      return runs.of(SUITE, endpoint:flags { "--agent", agent, flag })
    end

    it("is there after a repair turn of " .. agent, function()
      local finish = trials.finishes(agent)
      local run <close> = run_with({ finish, trials.runs(agent, START), finish }, "--repairs=1")
      trials.assert_outcome("pass", run)
      assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    end)

    it("is there after a budget has cut " .. agent .. " off", function()
      local script = { trials.runs(agent, START), trials.runs(agent, "true") }
      local run <close> = run_with(script, "--max-steps=2")
      trials.assert_outcome("pass: steps", run)
    end)
  end
end)
