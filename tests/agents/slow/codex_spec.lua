-- The real Codex, against a scripted model.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local function runs_command(command)
  return model.calls("exec_command", sbx.json.encode { cmd = command })
end

describe("codex", function()
  it("solves a task as any user, and resumes its thread for a repair", function()
    local endpoint <close> = model.serve {
      runs_command "echo $PATH; ls /sys/class/net",
      model.says "First try.",
      runs_command(trials.SOLVE),
      trials.DONE,
    }
    local run <close> = trials.chore("codex", endpoint, { "--repairs=1" })
    trials.assert_outcome("pass", run)
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    assert.equal("/v1/responses", endpoint:requests()[1].path)
    support.assert_contains(trials.sent(endpoint, 2), [[:/image/bin:/usr/bin:/bin\nlo\n"]])
    assert.matches("Write hello.*First try.*not hello yet", trials.sent(endpoint, 3))
  end)

  it("asks for nothing that the gateway refuses, with the models that it knows", function()
    local endpoint <close> = model.serve {
      ["gpt-5.5"] = { trials.DONE },
      ["gpt-6.2-sol"] = { trials.DONE },
    }
    local flags = { "--agent=codex", "--model=gpt-5.5", "--model=gpt-6.2-sol" }
    local run <close> = runs.of(runs.chore(), { "--base-url", endpoint.url, table.unpack(flags) })
    assert.equal(2, #endpoint:requests(), run:everything())
    assert.equal(0, run.code)
  end)

  it("is graded when its context is full", function()
    local endpoint <close> = model.serve { runs_command(trials.SOLVE), trials.OVERFLOW }
    local run <close> = trials.chore("codex", endpoint)
    trials.assert_outcome("pass: context", run)
  end)
end)
