-- What Claude Code and OpenCode must both do. Each one's spec calls this inside its `describe`.
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local contains, lacks = support.assert_contains, support.assert_lacks
local assert_outcome, DONE = trials.assert_outcome, trials.DONE

-- The system prompt and the tools of a request, as one text.
local function preamble(request)
  local body = request.body
  return sbx.json.encode { body.system or body.messages[1], body.tools }
end

return function(agent, least_window, it, assert)
  local SOLVE = trials.runs(agent, trials.SOLVE)

  for _, engine in ipairs { "docker", "local" } do
    it("solves a task as any user, and continues for a repair, on " .. engine, function()
      local endpoint <close> = model.serve {
        trials.runs(agent, "sleep 600 > /dev/null 2>&1 & echo $PATH $(pwd)."),
        model.says "First try.",
        SOLVE,
        DONE,
      }
      local run <close> = trials.chore(agent, endpoint, { "--repairs=1", "--engine", engine })
      assert_outcome("pass", run)
      assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
      contains(trials.sent(endpoint, 2), "/image/bin:/usr/bin:/bin /work.")
      assert.matches("Write hello.*First try.*not hello yet", trials.sent(endpoint, 3))
      contains(trials.file(run, "agent.log"), "First try.")
      lacks(run:everything(), "is not allowed")

      local requests = endpoint:requests()
      assert.equal(4, #requests)
      for _, request in ipairs(requests) do
        assert.equal(preamble(requests[1]), preamble(request))
      end
      for _, tool in ipairs(requests[1].body.tools) do
        lacks((tool["function"] or tool).name:lower(), "web")
      end
    end)
  end

  for name, prompt in pairs {
    ["that starts with a slash"] = "/init a greeting",
    ["that starts with a dash"] = "--help me",
    ["of a megabyte, with odd characters"] = ("a 'b' \"$c\" `d` é \0 \\\n"):rep(50000) .. "end",
  } do
    it("takes a prompt " .. name, function()
      local endpoint <close> = model.serve { SOLVE, DONE }
      local run <close> = trials.chore(agent, endpoint, {}, { prompt = prompt })
      assert_outcome("pass", run)
      assert.truthy(trials.sent(endpoint, 1):find(sbx.json.encode(prompt):sub(2), 1, true))
    end)
  end

  it("asks again after a dropped stream, and is graded when its context is full", function()
    local endpoint <close> = model.serve { model.drops "Half a thought", SOLVE, trials.OVERFLOW }
    local run <close> = trials.chore(agent, endpoint)
    assert_outcome("pass: context", run)
  end)

  it("stops when its steps are used up", function()
    local endpoint <close> = model.serve { trials.runs(agent, "true") }
    local run <close> = trials.chore(agent, endpoint, { "--max-steps=2" })
    assert_outcome("fail: steps", run)
    assert.equal(2, #endpoint:requests())
  end)

  it("is graded when it is killed", function()
    local endpoint <close> =
      model.serve { trials.runs(agent, trials.SOLVE .. "; kill -KILL $PPID") }
    local run <close> = trials.chore(agent, endpoint)
    assert_outcome("pass: agent_failed", run)
  end)

  it("is an error when the endpoint refuses its first request", function()
    local endpoint <close> = model.serve { model.responds(400, '{"error":{"message":"No good"}}') }
    local run <close> = trials.chore(agent, endpoint, { "--trial-retries=0" })
    assert.equal("error", run:result().outcome)
    contains(run.stderr, "No good")
  end)

  it("refuses a context window that its own prompt would fill", function()
    local endpoint <close> = model.serve { DONE }
    local run <close> = trials.chore(agent, endpoint, { "--context-window=8192" })
    trials.assert_needs_window(least_window, run)
  end)
end
