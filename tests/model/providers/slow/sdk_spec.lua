-- Our requests and the stand-ins' replies, as judged by the openai and anthropic Python packages.
local awkward = require "model.providers.awkward"
local lineup = require "model.providers.lineup"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local json = sbx.json

local CLIENTS = assert(os.getenv "SBX_TEST_MODEL_CLIENTS", "./dev test --full installs the SDKs")

local function python(program, input)
  local path = support.ROOT .. "/tests/model/providers/slow/" .. program
  return sbx.host.exec({ CLIENTS .. "/bin/python", path }, { stdin = json.encode(input) })
end

local function requests_of(provider, id, suite, script, flags)
  local endpoint <close> = model.serve({ [id] = script }, { provider = provider })
  local run <close> = runs.of(suite, {
    "--provider=" .. provider,
    "--model=" .. id,
    "--base-url=" .. endpoint.url,
    "--max-tokens=20000",
    table.unpack(flags),
  })
  assert.equal("pass", run:result().outcome, run.stderr)
  return endpoint:requests()
end

describe("the SDKs' types", function()
  for _, case in ipairs {
    -- On chat, OpenAI takes tools only with reasoning off.
    { "openai", "gpt-5.6-terra", "chat", effort = "none", turns = "messages" },
    { "openai", "gpt-5.6-terra", "responses", effort = "high", turns = "input" },
    { "anthropic", "claude-opus-5", "messages", effort = "high", turns = "messages" },
    { "anthropic", "claude-haiku-4-5", "messages", effort = "high", turns = "messages" },
  } do
    local provider, id, api = table.unpack(case)

    it(("take our requests to %s on %s, and not once they are spoilt"):format(id, api), function()
      local flags = { "--api=" .. api, "--reasoning-effort=" .. case.effort, "--repairs=3" }
      local requests = requests_of(provider, id, runs.chore(), awkward.script, flags)
      local asked = { model.replies { reasoning = "Hmm.", text = "b" }, model.says "a" }
      for _, request in ipairs(requests_of(provider, id, runs.quiz(), asked, flags)) do
        table.insert(requests, request)
      end
      assert.equal(#awkward.script + #asked, #requests)
      local verdict = python("sdk_requests.py", requests)
      assert(verdict.ok, verdict.stdout .. verdict.stderr)

      local body = requests[#awkward.script].body
      body.model, body.stream_usage, body[case.turns][3].index = 5, true, 0
      verdict = python("sdk_requests.py", { requests[#awkward.script] })
      assert.is_false(verdict.ok)
      support.assert_contains(verdict.stdout, "body.model cannot be 5")
      support.assert_contains(verdict.stdout, "body.stream_usage is unknown")
      support.assert_contains(verdict.stdout, ("body.%s.2.index is unknown"):format(case.turns))
    end)
  end
end)

describe("the SDKs read", function()
  local calls = { lineup.bash "ls", lineup.bash "pwd" }
  local script = { model.replies { reasoning = "Hmm.", text = "Looking.", calls = calls } }
  local READ = { "Looking.", { { command = "ls" }, { command = "pwd" } }, 10 }

  local function read(provider, api)
    local endpoint <close> = model.serve(script, { provider = provider })
    local result = python("sdk_replies.py", { api = api, url = endpoint.url, model = model.NAME })
    return assert(json.decode(result.stdout), result.stderr)
  end

  for _, case in ipairs {
    { "openai", "chat" },
    { "openai", "responses" },
    { "anthropic", "chat" },
    { "anthropic", "messages" },
    { "deepseek", "chat" },
    { "openrouter", "chat" },
    { "ollama", "chat" },
  } do
    it(("the stand-in for %s on %s"):format(table.unpack(case)), function()
      assert.same({ whole = READ, streamed = READ }, read(table.unpack(case)))
    end)
  end

  it("Gemini's and Mistral's, but for where the real ones leave OpenAI's types", function()
    local gemini = read("gemini", "chat")
    assert.same(READ, gemini.whole)
    assert.matches("^1 validation error.*tool_calls%.0%.index", gemini.streamed)
    assert.matches("^1 validation error.*message%.content", read("mistral", "chat").whole)
  end)
end)
