-- The chat client, against a scripted endpoint.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local RIGHT = model.says "a"
local AT_ONCE = { ["Retry-After"] = "0" }

local function ask(endpoint, flags, env)
  return runs.of(runs.quiz(), endpoint:flags(flags), { env = env })
end

describe("a request", function()
  it("has the prompt, and no sampling or key unless given", function()
    local endpoint <close> = model.serve { RIGHT }
    local _ <close> = ask(endpoint)
    local requests = endpoint:requests()
    assert.equal(1, #requests)
    assert.is_nil(requests[1].headers.authorization)
    assert.same({
      model = model.NAME,
      messages = { { role = "user", content = "Say a" } },
      stream = true,
      stream_options = { include_usage = true },
    }, requests[1].body)
  end)

  it("has the sampling flags, which run.json records", function()
    local endpoint <close> = model.serve { RIGHT }
    local run <close> = ask(endpoint, {
      "--temperature=0",
      "--top-p=0.9",
      "--max-tokens=50",
      "--reasoning-effort=low",
      '--extra-body={"top_k":5,"stop":[],"stream_options":null}',
    })
    local sent, recorded = endpoint:requests()[1].body, run:json("run.json").sampling
    local expected =
      { temperature = 0, top_p = 0.9, max_tokens = 50, reasoning_effort = "low", top_k = 5 }
    for field, value in pairs(expected) do
      assert.same({ value, value }, { sent[field], recorded[field] })
    end
    assert.equal("[]", sbx.json.encode(sent.stop))
    assert.is_nil(sent.stream_options)
  end)

  it("takes its URL and its key from the environment", function()
    local endpoint <close> = model.serve({ RIGHT }, { key = "secret" })
    local env = { OPENAI_BASE_URL = endpoint.url, MY_KEY = "secret\r\n" }
    local flags = { "--model", model.NAME, "--api-key-env", "MY_KEY" }
    local run <close> = runs.of(runs.quiz(), flags, { env = env })
    assert.same({ a = "pass" }, run:outcomes())
  end)

  for prefix, paths in pairs {
    ["/v1"] = { "", "/", "/v1/", "/v1/v1", "/v1/chat/completions" },
    ["/api/v1"] = { "/api" },
    [""] = { "", "/chat/completions" },
  } do
    for _, lists_models in ipairs { true, false } do
      it(("finds the API at '%s' (list of models: %s)"):format(prefix, lists_models), function()
        local endpoint <close> = model.serve(
          { RIGHT },
          { prefix = prefix, lists_models = lists_models }
        )
        for _, path in ipairs(paths) do
          local flags = { "--model", model.NAME, "--base-url", endpoint.origin .. path }
          local run <close> = runs.of(runs.quiz(), flags)
          assert.same({ a = "pass" }, run:outcomes())
          assert.equal(endpoint.url, run:json("run.json").endpoint.base_url)
        end
      end)
    end
  end
end)

describe("a reply", function()
  it("has its reasoning and its usage recorded", function()
    local usage = {
      prompt_tokens = 70,
      completion_tokens = 30,
      prompt_tokens_details = { cached_tokens = 50 },
      completion_tokens_details = { reasoning_tokens = 20 },
    }
    local deltas = { { reasoning_content = "Hm" }, { reasoning_content = "m." }, { content = "a" } }
    local endpoint <close> = model.serve { model.streams(deltas, { usage = usage }) }
    local run <close> = ask(endpoint)
    local result = run:result()
    assert.same({ input = 70, output = 30, cached = 50, reasoning = 20 }, result.tokens)
    local step = run:json(result.folder .. "/trajectory.json").steps[2]
    assert.same({ "agent", "a", "Hmm." }, { step.source, step.message, step.reasoning_content })
  end)

  it("with no usage has its tokens estimated, and marked so", function()
    local endpoint <close> = model.serve { model.says("a", { usage = false }) }
    local run <close> = ask(endpoint)
    assert.is_true(run:result().tokens.estimated)
    assert.matches("~[1-9]", run.stdout)
  end)

  for name, body in pairs {
    ["in one piece"] = '{\n"choices": [{"message": {"content": "a", "tool_calls": null}}]\n}',
    ["with CRLF, comments and no [DONE]"] = ": ping\r\n\r\nevent: x\r\n"
      .. 'data:{"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"error":null}',
  } do
    it("may come " .. name, function()
      local endpoint <close> = model.serve { model.responds(200, body) }
      local run <close> = ask(endpoint, { "--retries=0" })
      assert.same({ a = "pass" }, run:outcomes())
    end)
  end

  it("leaves no unanswered call in the history when no tool was offered", function()
    local endpoint <close> = model.serve { model.runs "ls", RIGHT }
    local _ <close> = ask(endpoint, { "--repairs=1" })
    local sent = endpoint:requests()[2].body.messages[2]
    assert.same({ role = "assistant", content = "(nothing)" }, sent)
  end)

  it("that outlasts the clock is a fail, and is not asked for again", function()
    local endpoint <close> = model.serve { model.hangs() }
    local run <close> = ask(endpoint, { "--time=0.3", "--attempts=8", "-j8", "--retries=0" })
    for _, result in ipairs(run:results()) do
      assert.same({ "fail", "time" }, { result.outcome, result.reason })
    end
    assert.equal(8, #run:results())
  end)

  it("that overflows the context is a fail", function()
    local refusal = model.responds(400, '{"error":{"code":"context_length_exceeded"}}')
    local endpoint <close> = model.serve { model.says "b", refusal }
    local run <close> = ask(endpoint, { "--repairs=1" })
    assert.same({ a = "fail: context" }, run:outcomes())
    assert.same({ 0, 2 }, { run.code, #endpoint:requests() })
    contains(run.stderr, "context_length_exceeded")
  end)
end)

describe("a failed call", function()
  it("is tried again after Retry-After, while the agent's clock stands still", function()
    local endpoint <close> = model.serve {
      model.responds(503, "busy", { ["Retry-After"] = "Sun, 06 Nov 1994 08:49:37 GMT" }),
      model.responds(429, "slow down", { ["Retry-After"] = "3" }),
      RIGHT,
    }
    local run <close> = ask(endpoint, { "--time=2.5" })
    assert.same({ a = "pass" }, run:outcomes())
    contains(run.stderr, "HTTP 503: busy; trying again in 0.0s")
    contains(run.stderr, "HTTP 429: slow down; trying again in 3.0s")
    assert.is_true(run:result().seconds.agent < 2.5)
  end)

  for name, step in pairs {
    ["the connection drops"] = model.drops "wrong",
    ["the stream stops early"] = model.responds(200, model.event { content = "wrong" }),
    ["the stream holds an error"] = model.responds(200, 'data: {"error":{"message":"oops"}}\n\n'),
  } do
    it("is tried afresh when " .. name, function()
      local endpoint <close> = model.serve { step, RIGHT }
      local run <close> = ask(endpoint)
      assert.same({ a = "pass" }, run:outcomes())
      assert.same({ 1, 2 }, { run:result().steps, #endpoint:requests() })
    end)
  end

  it("for ever is an error, with no score", function()
    local endpoint <close> = model.serve { model.responds(429, "slow down", AT_ONCE) }
    local run <close> = ask(endpoint, { "--retries=2" })
    local result, row = run:result(), run:json("summary.json").rows[1]
    assert.same({ a = "error: provider_unavailable" }, run:outcomes())
    assert.equal(sbx.json.null, result.score)
    assert.equal(sbx.json.null, row.score)
    assert.same({ 1, 3, 0 }, { run.code, #endpoint:requests(), row.coverage })
    assert.equal("infrastructure", result.error.blame)
    contains(result.error.message, "HTTP 429: slow down (tried 3 times)")
  end)

  it("that cannot succeed is reported at once, with the status and the body's start", function()
    local endpoint <close> = model.serve { model.responds(400, "Bad field." .. ("x"):rep(99999)) }
    local run <close> = ask(endpoint)
    assert.same({ a = "error: provider_refused" }, run:outcomes())
    contains(run.stderr, "HTTP 400: Bad field.xxx")
    assert.is_true(#run.stderr < 2000)
    assert.equal(1, #endpoint:requests())
  end)

  it("with status 200 and no reply in it shows what came instead", function()
    local endpoint <close> = model.serve { model.responds(200, '{"detail":"warming up"}') }
    local run <close> = ask(endpoint, { "--retries=0" })
    contains(run:result().error.message, "HTTP 200")
    contains(run:result().error.message, "warming up")
  end)
end)

describe("the key", function()
  it("that is a mere word stays in the model's replies", function()
    local endpoint <close> = model.serve { model.says "anything goes" }
    local run <close> = ask(endpoint, {}, { OPENAI_API_KEY = "anything" })
    assert.equal("anything goes", run:read "trials/a/scripted/1/submission-1.txt")
  end)

  it("is in no file and on no screen, however the provider echoes it", function()
    local key = "sk-top/secret+0123456789"
    local endpoint <close> = model.serve({
      model.responds(500, "bad " .. key, AT_ONCE),
      model.responds(200, ('data: {"error":"%s"}\n\n'):format((key:gsub("/", "\\/")))),
      model.streams { { reasoning = key }, { content = key:sub(1, 9) }, { content = key:sub(10) } },
      model.calls(key, sbx.json.encode { command = key }),
      model.responds(401, ("x"):rep(385) .. key),
    }, { key = key })
    local run <close> = ask(endpoint, { "--repairs=2" }, { OPENAI_API_KEY = key })
    assert.same({ a = "error: provider_denied" }, run:outcomes())
    contains(run.stderr, "bad [key]")
    support.assert_lacks(run:everything(), "secret")
  end)
end)
