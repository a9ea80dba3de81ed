-- How the endpoint's faults decide a trial, whatever the agent makes of them.
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local HI = model.says "Hi."
local OVERFLOW = model.responds(400, '{"error":{"code":"context_length_exceeded"}}')
local BAD_FIELD = model.responds(422, '{"error":{"message":"Bad field."}}')

local function busy(status, seconds)
  return model.responds(status, "slow down", { ["Retry-After"] = tostring(seconds or 0) })
end

describe("an endpoint that is busy", function()
  it("is asked again unseen by the agent, and at last is an error with no score", function()
    local endpoint <close> = probe.serve {
      briefly = { busy(408), busy(409), busy(429), busy(503), HI },
      for_ever = { busy(429) },
    }
    local scripts = { briefly = "stream it && solve", for_ever = "solve; stream it; exit 0" }
    local run <close> = probe.run(endpoint, scripts, { "--retries=4" })
    assert.same({ briefly = "pass", for_ever = "error: provider_unavailable" }, run:outcomes())
    assert.equal(1, run:result_of("briefly").steps)
    assert.equal(5, #probe.requests_of(endpoint, "for_ever"))
    assert.equal(sbx.json.null, run:result_of("for_ever").score)
    assert.same({ 1, 0.5 }, { run.code, run:json("summary.json").rows[1].coverage })
  end)

  it("holds back every trial of the run, off the agents' clocks", function()
    local endpoint <close> = probe.serve {
      limited = { model.holds "Hi.", busy(429, 2), HI },
      other = { HI },
    }
    local run <close> = probe.start(endpoint, {
      limited = "stream one && stream two && solve",
      other = "echo ready; until [ -e /tmp/go ]; do sleep 0.05; done; stream it && solve",
    }, { "--engine=docker" })
    run:await("other", "ready")
    sbx.fs.write(endpoint.release, "")
    run.program:await "trying again in [12]"
    run:exec("other", "touch", "/tmp/go")
    assert.same({ limited = "pass", other = "pass" }, run:finish():outcomes())

    local refused_at = probe.requests_of(endpoint, "limited")[2].at
    assert.is_true(probe.requests_of(endpoint, "other")[1].at >= refused_at + 2)
    local seconds = run:result_of("limited").seconds
    assert.is_true(seconds.agent <= seconds.total - 2)
  end)
end)

describe("a stream that is dropped", function()
  it("breaks the agent's connection, and is an error unless it asks again in time", function()
    local endpoint <close> = probe.serve {
      again = { model.drops "Hi.", HI },
      gives_up = { HI, model.drops "Hi." },
      for_ever = { model.drops "Hi." },
      cut_cleanly = { model.responds(200, model.event { content = "Hi" }), HI },
    }
    local run <close> = probe.run(endpoint, {
      again = "stream one responses; stream two responses && solve",
      gives_up = "stream one messages; stream two messages; exit 0",
      for_ever = "while :; do stream it; done",
      cut_cleanly = "stream it; exit 0",
    }, { "--retries=1" })
    assert.same({
      again = "pass",
      gives_up = "error: provider_unavailable",
      for_ever = "error: provider_unavailable",
      cut_cleanly = "error: provider_unavailable",
    }, run:outcomes())
    local answers = run:answers "again"
    assert.same({ 200, false, true }, { answers.one.status, answers.one.whole, answers.two.whole })
    assert.equal(2, #probe.requests_of(endpoint, "for_ever"))
  end)
end)

describe("a stream that stalls", function()
  it("is broken after --stall-timeout, and is an error if the agent gives up", function()
    local endpoint <close> = model.serve { model.hangs() }
    local run <close> = probe.run(endpoint, { a = "stream it" }, { "--stall-timeout=1" })
    assert.same({ a = "error: provider_unavailable" }, run:outcomes())
    assert.is_false(run:answers("a").it.whole)
  end)
end)

describe("a request that the endpoint refuses", function()
  it("is shown to the agent, and decides the trial only if it gives up there", function()
    local too_long =
      '{"type":"error","error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}'
    local endpoint <close> = probe.serve {
      compacts = { OVERFLOW, HI },
      overflows = { HI, OVERFLOW },
      never_fits = { OVERFLOW },
      overflows_messages = { HI, model.responds(400, too_long) },
      never_answered = { BAD_FIELD },
      once_answered = { HI, BAD_FIELD },
      quoted = { HI, model.responds(400, "Bad image: insufficient_quota") },
      blames_the_endpoint = { HI },
    }
    local run <close> = probe.run(endpoint, {
      compacts = "stream one; stream two && solve",
      overflows = "solve; stream one; stream two",
      never_fits = "stream it",
      overflows_messages = "ask one messages; ask two messages",
      never_answered = "ask it",
      once_answered = "ask one; ask two",
      quoted = "ask one; ask two",
      blames_the_endpoint = "ask it; echo 'HTTP 503: the provider is down' >&2; exit 1",
    })
    assert.same({
      compacts = "pass",
      overflows = "pass: context",
      never_fits = "error: context_window",
      overflows_messages = "fail: context",
      never_answered = "error: provider_refused",
      once_answered = "fail: refused",
      quoted = "fail: refused",
      blames_the_endpoint = "fail: agent_failed",
    }, run:outcomes())
    assert.same({ one = 400, two = 200 }, run:statuses "compacts")
    contains(run:answers("compacts").one.body, "context_length_exceeded")
    assert.same({ one = 200, two = 422 }, run:statuses "once_answered")
  end)
end)

describe("a key that stops working", function()
  local SCRIPT = "ask it; solve"

  it("stops the run early, which can be resumed", function()
    local endpoint <close> = model.serve { HI, model.responds(401, "Revoked."), HI }
    local run <close> = probe.run(endpoint, { a = SCRIPT, b = SCRIPT, c = SCRIPT }, { "-j1" })
    assert.same({ a = "pass", b = "error: provider_denied" }, run:outcomes())
    assert.same({ 1, 2 }, { run.code, #endpoint:requests() })
    contains(run.stderr, "Revoked.")

    local resumed = support.sbx_lua { "--resume", run.path }
    assert(resumed.ok, resumed.stderr)
    assert.same({ a = "pass", b = "pass", c = "pass" }, run:outcomes())
  end)

  for status, body in pairs { [402] = "Pay.", [403] = "No.", [429] = "insufficient_quota" } do
    it(("may show as %d %s"):format(status, body), function()
      local endpoint <close> = model.serve { model.responds(status, body) }
      local run <close> = probe.run(endpoint, { a = SCRIPT, b = SCRIPT }, { "-j1" })
      assert.same({ a = "error: provider_denied" }, run:outcomes())
    end)
  end
end)
