-- An agent that gives up is blamed only for what its model did.
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"
local support = require "support"

local HI = model.says "Hi."
local IMPATIENTLY = 'timeout 1 bash -c "$(declare -f); TASK=$TASK; stream impatient"'

local function refusal(status, message)
  return model.responds(status, sbx.json.encode { error = { message = message } })
end

local function events(...)
  local chunks = {}
  for position, event in ipairs { ... } do
    chunks[position] = ("data: %s\n\n"):format(sbx.json.encode(event))
  end
  return { chunks = chunks }
end

describe("an agent that stops waiting", function()
  it("for a busy or a silent provider is an error", function()
    local endpoint <close> = probe.serve {
      busy = { HI, model.responds(429, "", { ["Retry-After"] = "600" }) },
      silent = { HI, model.hangs() },
    }
    for task, seconds in pairs { busy = 1, silent = 4 } do
      local script = "stream first; " .. IMPATIENTLY:gsub("1", seconds)
      local run <close> = probe.run(endpoint, { [task] = script }, { "--stall-timeout=6" })
      assert.same({ [task] = "error: provider_unavailable" }, run:outcomes())
    end
  end)

  it("is not charged for the request that it left", function()
    local endpoint <close> =
      probe.serve { a = { model.responds(429, "", { ["Retry-After"] = "3" }), HI } }
    local run <close> = probe.run(endpoint, { a = IMPATIENTLY .. "; stream again && solve" })
    assert.same({ a = "pass" }, run:outcomes())
    assert.same({ 1, 2 }, { run:result().steps, #probe.requests_of(endpoint, "a") })
  end)
end)

describe("an agent that gives up at a refusal", function()
  it("is graded only where its model may have caused that", function()
    local failed =
      { status = "failed", error = { message = "Oops." }, instructions = "context window" }
    local endpoint <close> = probe.serve {
      quoted = { HI, refusal(400, "Invalid value: 'insufficient_quota'.") },
      broken_call = { HI, refusal(500, "Failed to parse tool call arguments as JSON") },
      model_gone = { HI, refusal(404, "No such model.") },
      echoed = { HI, events { type = "response.failed", response = failed } },
    }
    local twice = "ask one; ask two"
    local run <close> = probe.run(endpoint, {
      quoted = twice,
      broken_call = twice,
      model_gone = twice,
      echoed = "ask one; stream two responses",
      never_asked = probe.post("it", "responses", { model = "other" }) .. "exit 0",
    }, { "--retries=0", "--trial-retries=0" })
    assert.same({
      quoted = "fail: refused",
      broken_call = "fail: bad_tool_call",
      model_gone = "error: provider_refused",
      echoed = "error: provider_unavailable",
      never_asked = "error: agent_failed",
    }, run:outcomes())
    support.assert_contains(run:result_of("never_asked").error.message, "only the model")
  end)

  it("stops the run if that says that Anthropic's credit is spent", function()
    local endpoint <close> = model.serve { HI, refusal(400, "Your credit balance is too low.") }
    local run <close> = probe.run(endpoint, { a = "ask one; ask two messages" })
    assert.same({ a = "error: provider_denied" }, run:outcomes())
  end)
end)

describe("what an agent sends", function()
  it("may hold half an emoji, and keeps a forwarded secret out of the run folder", function()
    local endpoint <close> = model.serve { HI }
    local script = [[post it /v1/chat/completions '{"model":"scripted","messages":[
      {"role":"system","content":"'$TOKEN'"},{"role":"user","content":"\ud83d '$TOKEN'"}]}']]
    local env = { TOKEN = "a-forwarded-secret" }
    local run <close> = probe.run(endpoint, { a = script }, { "--agent-env=TOKEN" }, { env = env })
    assert.same({ it = 200 }, run:statuses "a")
    support.assert_contains(run:text_of("a", "trajectory.json"), "\u{FFFD} [hidden]")
    support.assert_lacks(run:everything(), env.TOKEN)
  end)
end)

describe("a provider's count", function()
  it("is taken whole where reasoning is only in the total", function()
    local usage = { prompt_tokens = 32, completion_tokens = 9, total_tokens = 135 }
    local endpoint <close> =
      model.serve { events { choices = { { finish_reason = "stop" } }, usage = usage } }
    local run <close> = probe.run(endpoint, { a = "stream it" })
    assert.equal(103, run:result().tokens.output)
  end)
end)
