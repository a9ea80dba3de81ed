-- The real Pi, when things go wrong or are out of the ordinary.
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"
local trials = require "agents.trials"

local contains, lacks = support.assert_contains, support.assert_lacks
local assert_outcome, DONE = trials.assert_outcome, trials.DONE
local SOLVE = model.runs(trials.SOLVE)

local function pi(...)
  return trials.chore("pi", ...)
end

describe("pi", function()
  it("aborts when its steps are used up", function()
    local endpoint <close> = model.serve { model.runs "true" }
    local run <close> = pi(endpoint, { "--max-steps=2" })
    assert_outcome("fail: steps", run)
    assert.equal(2, #endpoint:requests())
    contains(trials.file(run, "agent.log"), '"agent_settled"')
  end)

  it("asks again after a dropped stream, and is graded when its context is full", function()
    local endpoint <close> = model.serve { model.drops "Half a thought", SOLVE, trials.OVERFLOW }
    local run <close> = pi(endpoint)
    assert_outcome("pass: context", run)
    lacks(trials.sent(endpoint, 2), "Half")
  end)

  it("aborts when the time is up, and its work is graded", function()
    local endpoint <close> = model.serve { model.runs(trials.SOLVE .. "; sleep 600") }
    local run <close> = pi(endpoint, { "--time=20s" })
    assert_outcome("pass: time", run)
    assert.matches('Command aborted.*"agent_settled"', trials.file(run, "agent.log"))
  end)

  it("is graded when it is killed", function()
    local endpoint <close> = model.serve { model.runs(trials.SOLVE .. "; kill -KILL $PPID") }
    local run <close> = pi(endpoint)
    assert_outcome("pass: agent_failed", run)
  end)

  it("is graded when the endpoint refuses it", function()
    local endpoint <close> =
      model.serve { SOLVE, model.responds(400, '{"error":{"message":"No"}}') }
    local run <close> = pi(endpoint)
    assert_outcome("pass: refused", run)
  end)

  it("compacts its history to go on in a small window", function()
    local print_much = model.runs "seq 100000 102000 | xargs"
    local endpoint <close> = model.serve(
      { print_much, print_much, print_much, trials.OVERFLOW, SOLVE, DONE },
      { cues = { ["summarization assistant"] = { model.says "SUMMED UP" } } }
    )
    local run <close> = pi(endpoint, { "--context-window=16384" })
    assert_outcome("pass", run)
    contains(trials.sent(endpoint, #endpoint:requests()), "SUMMED UP")
  end)

  it("passes over events that are too large to keep", function()
    local endpoint <close> = model.serve { SOLVE, model.says(("x"):rep(5 << 20)) }
    local run <close> = pi(endpoint)
    assert_outcome("pass", run)
    local log = trials.file(run, "agent.log")
    contains(log, '"agent_settled"')
    lacks(log, "xxxx")
  end)

  it("takes a model's name as it is", function()
    local name = "openai/gpt-4o:high"
    local endpoint <close> = model.serve { [name] = { SOLVE, DONE } }
    local flags = { "--agent=pi", "--model", name, "--base-url", endpoint.url }
    local run <close> = runs.of(runs.chore(), flags)
    assert_outcome("pass", run)
  end)

  it("is an error that names a dialog that opens before Pi can be answered", function()
    local source = [[
      export default (pi) => pi.on("session_start", async (_, context) => {
        await context.ui.select("Which?", ["a", "b"]);
      });
    ]]
    local endpoint <close> = model.serve { DONE }
    local run <close> = pi(endpoint, { "--pi-extension=a.js" }, { files = { ["a.js"] = source } })
    assert_outcome("error: usage", run)
    contains(run.stderr, "'Which?' at the start")
  end)

  it("is an error that names an extension that cannot load", function()
    local endpoint <close> = model.serve { DONE }
    local flags = { "--pi-extension=bad.ts", "--trial-retries=0" }
    local run <close> = pi(endpoint, flags, { files = { ["bad.ts"] = "{" } })
    assert_outcome("error: agent_failed", run)
    contains(run.stderr, "bad.ts")
  end)

  it("refuses an extension that is not there", function()
    local endpoint <close> = model.serve { DONE }
    local run <close> = pi(endpoint, { "--pi-extension=absent.ts" })
    run:assert_refused("--pi-extension: there is no file or folder absent.ts")
  end)

  it("refuses a context window that leaves no room for a reply", function()
    local endpoint <close> = model.serve { DONE }
    local run <close> = pi(endpoint, { "--context-window=4096" })
    trials.assert_needs_window(8192, run)
  end)
end)
