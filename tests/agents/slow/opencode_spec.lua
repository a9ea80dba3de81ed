-- The real OpenCode, against a scripted model.
local contract = require "agents.contract"
local model = require "support.model"
local support = require "support"
local trials = require "agents.trials"

local SOLVE, DONE, SUMMARY = model.runs(trials.SOLVE), trials.DONE, model.says "SUMMED UP"

local function opencode(...)
  return trials.chore("opencode", ...)
end

describe("opencode", function()
  contract("opencode", 16000, it, assert)

  it("searches the workspace, in an image without ripgrep", function()
    local endpoint <close> =
      model.serve { model.calls("grep", '{"pattern":"ne+dle"}'), SOLVE, DONE }
    local run <close> = opencode(endpoint, {}, { workspace = { ["hay.txt"] = "a needle" } })
    trials.assert_outcome("pass", run)
    assert.matches("/work/hay.txt.*a needle", endpoint:heard(2))
  end)

  it("compacts within the window that it is given", function()
    local usage = { prompt_tokens = 13000, completion_tokens = 10 }
    local full = trials.runs("opencode", "true", { usage = usage })
    local endpoint <close> = model.serve { full, SUMMARY, SOLVE, DONE }
    local run <close> = opencode(endpoint, { "--context-window=16000" })
    trials.assert_outcome("pass", run)
    assert.equal(4000, endpoint:requests()[1].body.max_tokens)
    support.assert_contains(trials.sent(endpoint, 3), "SUMMED UP")
  end)

  it("has not failed when it goes on from a full context", function()
    local endpoint <close> =
      model.serve { model.runs "true", trials.OVERFLOW, SUMMARY, SOLVE, DONE }
    local run <close> = opencode(endpoint)
    trials.assert_outcome("pass", run)
  end)
end)
