-- The real Claude Code, against a scripted model.
local contract = require "agents.contract"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local AGENT = "claude-code"
local SOLVE, DONE = trials.runs(AGENT, trials.SOLVE), trials.DONE

describe("claude-code", function()
  contract(AGENT, 64000, it, assert)

  it("gives its subagents the trial's model, whichever they ask for", function()
    local task =
      { description = "Solve", prompt = "Do it.", subagent_type = "Explore", model = "haiku" }
    local endpoint <close> = model.serve(
      { model.calls("Agent", sbx.json.encode(task)), DONE },
      { cues = { ['"text": "Do it.'] = { SOLVE, DONE } } }
    )
    local run <close> = trials.chore(AGENT, endpoint)
    trials.assert_outcome("pass", run)
    support.assert_lacks(run:everything(), "may use only the model")
  end)

  for _, name in ipairs { model.NAME, "claude-sonnet-5" } do
    it("compacts within the window that it is given for " .. name .. ", as root", function()
      local usage = { prompt_tokens = 110000, completion_tokens = 10 }
      local idle, full = trials.runs(AGENT, "true"), trials.runs(AGENT, ":", { usage = usage })
      local endpoint <close> = model.serve(
        { [name] = { idle, trials.runs(AGENT, "id"), full, SOLVE, DONE } },
        { cues = { ["detailed summary"] = { model.says "<summary>SUMMED UP</summary>" } } }
      )
      local flags = { "--agent", AGENT, "--model", name, "--base-url", endpoint.url }
      local run <close> = runs.of(runs.chore(), { "--context-window=128000", table.unpack(flags) })
      trials.assert_outcome("pass", run)
      support.assert_contains(trials.sent(endpoint, #endpoint:requests()), "SUMMED UP")
    end)
  end

  it("ends its turn when the model is done, and waits for nothing that it left behind", function()
    local endpoint <close> = model.serve {
      model.calls("Bash", '{"command":"sleep 6000","timeout":1000}'),
      model.calls("ScheduleWakeup", '{"delaySeconds":3000,"reason":"Wait","prompt":"Look"}'),
      SOLVE,
      DONE,
    }
    local run <close> = trials.chore(AGENT, endpoint, { "--time=90s" })
    trials.assert_outcome("pass", run)
  end)

  it("keeps a reply to a quarter of a small window", function()
    local endpoint <close> = model.serve { SOLVE, DONE }
    local run <close> = trials.chore(AGENT, endpoint, { "--context-window=64000" })
    trials.assert_outcome("pass", run)
    assert.equal(16000, endpoint:requests()[1].body.max_tokens)
  end)
end)
