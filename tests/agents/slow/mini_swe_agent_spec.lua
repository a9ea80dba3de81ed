-- The real mini-swe-agent, against a scripted model.
local model = require "support.model"
local support = require "support"
local trials = require "agents.trials"

local SUBMIT = model.runs "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"

local function mini(...)
  return trials.chore("mini-swe-agent", ...)
end

describe("mini-swe-agent", function()
  it("solves a task as any user, and gets the task again with a repair's feedback", function()
    local endpoint <close> = model.serve {
      model.runs "echo $PATH; ls /sys/class/net",
      SUBMIT,
      model.runs(trials.SOLVE),
      SUBMIT,
    }
    local prompt = 'Write "hello" {{ now }}: [/é] 😀\u{85}\u{2028}\127\tto /tmp/answer.'
    local workspace = { ["litellm.py"] = "raise SystemExit(1)", ["mini.yaml"] = "not: [yaml" }
    local run <close> = mini(
      endpoint,
      { "--repairs=1" },
      { prompt = prompt, workspace = workspace }
    )
    trials.assert_outcome("pass", run)
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    support.assert_contains(endpoint:heard(2), [["/image/bin:/usr/bin:/bin\nlo\n"]])
    support.assert_contains(endpoint:heard(3), prompt .. "\n\n")
    support.assert_contains(endpoint:heard(3), "It is not hello yet.")
  end)

  it("stops when its steps are used up", function()
    local endpoint <close> = model.serve { model.runs "true" }
    local run <close> = mini(endpoint, { "--max-steps=2" })
    trials.assert_outcome("fail: steps", run)
    assert.equal(2, #endpoint:requests())
  end)

  it("is graded when its context is full", function()
    local endpoint <close> = model.serve { model.runs(trials.SOLVE), trials.OVERFLOW }
    local run <close> = mini(endpoint)
    trials.assert_outcome("pass: context", run)
  end)
end)
