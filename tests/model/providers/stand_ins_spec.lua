-- Each stand-in takes a sound history, and refuses it once it is spoilt. Without this, the specs
-- beside it could pass against stand-ins that take anything.
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"

local json = sbx.json

local KEY = "the-key"
local HEADERS = {
  ["Authorization"] = "Bearer " .. KEY,
  ["x-api-key"] = KEY,
  ["anthropic-version"] = "2023-06-01",
}
local SCHEMA = { type = "object" }
local MARK = { type = "ephemeral" }
local CALL = { name = "bash", arguments = "{}" }
local THINKS = { model.replies { reasoning = "Hmm.", calls = { CALL } } }
local SCRIPT = {
  [model.NAME] = THINKS,
  ["gpt-codex"] = THINKS,
  ["claude-4-5"] = THINKS,
  thoughtless = { model.replies { calls = { CALL } } },
}

local function user(content)
  return { role = "user", content = content }
end

local function send(endpoint, path, body, headers)
  local response = assert(sbx.http.request {
    url = endpoint.origin .. path,
    method = body and "POST" or "GET",
    headers = headers or HEADERS,
    body = body and json.encode(body),
  })
  return assert(json.decode(response.body)), response.status, response.body
end

-- For each API: its first request, and how a reply and the result of its call are added to it.
local CHAT = {
  path = "/v1/chat/completions",
  first = { messages = { user "Go." } },
  continue = function(body, reply)
    local message = reply.choices[1].message
    body.messages[2] = message
    body.messages[3] = { role = "tool", tool_call_id = message.tool_calls[1].id, content = "Ok." }
  end,
}
local RESPONSES = {
  path = "/v1/responses",
  first = { input = { user "Go." }, store = false, include = { "reasoning.encrypted_content" } },
  continue = function(body, reply)
    local reasoning, call = table.unpack(reply.output)
    local output = { type = "function_call_output", call_id = call.call_id, output = "Ok." }
    body.input = { body.input[1], reasoning, call, output }
  end,
}
local MESSAGES = {
  path = "/v1/messages",
  first = { messages = { user "Go." }, max_tokens = 2000 },
  continue = function(body, reply)
    body.messages[2] = { role = "assistant", content = reply.content }
    body.messages[3] = user { { type = "tool_result", tool_use_id = reply.content[2].id } }
  end,
}

local function copy(value)
  return json.decode(json.encode(value))
end

local REMOVED = {}

-- A copy of the request, with new values at paths such as "messages.2.content".
local function changed(body, changes)
  body = copy(body)
  for path, value in pairs(changes) do
    local holder, key = { body }, 1
    for name in path:gmatch "[^.]+" do
      holder, key = holder[key], tonumber(name) or name
    end
    if value ~= REMOVED then
      holder[key] = value
    elseif math.type(key) then
      table.remove(holder, key)
    else
      holder[key] = nil
    end
  end
  return body
end

-- A second request, which holds the reply to the first.
local function history(endpoint, api, changes)
  local body = changed(changed(api.first, { model = model.NAME }), changes or {})
  api.continue(body, (send(endpoint, api.path, body)))
  return body
end

-- Each case is a status, a part of the refusal, and the changes that spoil the request.
local function assert_refuses(provider, api, cases)
  local endpoint <close> = model.serve(SCRIPT, { provider = provider, key = KEY })
  local sound = history(endpoint, api)
  local _, status, text = send(endpoint, api.path, sound)
  assert.equal(200, status, text)
  for _, case in ipairs(cases) do
    _, status, text = send(endpoint, api.path, changed(sound, case[3]))
    support.assert_contains(text, case[2])
    assert.equal(case[1], status, text)
  end
end

local UNANSWERED = { ["messages.3"] = user "Well?" }
local NAMELESS = { ["messages.2.tool_calls.1.function.name"] = "" }
local BROKEN = { ["messages.2.tool_calls.1.function.arguments"] = '{"a' }
local EMPTY = { ["messages.2"] = { role = "assistant" }, ["messages.3"] = user "Well?" }

describe("the stand-in for", function()
  it("OpenAI refuses on chat", function()
    local tools = { { type = "function", ["function"] = { name = "bash", parameters = SCHEMA } } }
    assert_refuses("openai", CHAT, {
      { 400, "Function tools with reasoning_effort", { tools = tools } },
      { 400, "Use 'max_completion_tokens'", { max_tokens = 100 } },
      { 404, "only supported in v1/responses", { model = "gpt-codex" } },
      { 400, "Unknown parameter: 'cache_control'", { cache_control = MARK } },
      { 400, "'temperature' is not supported", { temperature = 0 } },
      { 400, "did not have response messages", UNANSWERED },
      { 400, "must be a response to", { ["messages.2"] = REMOVED } },
      { 400, "empty string", NAMELESS },
      { 400, "expected a string, got null", EMPTY },
    })
  end)

  it("OpenAI refuses on Responses", function()
    assert_refuses("openai", RESPONSES, {
      { 400, "Unknown parameter: 'max_tokens'", { max_tokens = 100 } },
      { 400, "stream_options.include_usage", { stream_options = { include_usage = true } } },
      { 400, "'tools[0].name'", { tools = { { type = "function" } } } },
      { 404, "Items are not persisted", { ["input.2.encrypted_content"] = REMOVED } },
      { 400, "could not be verified", { ["input.2.encrypted_content"] = "c2lnbmVk" } },
      { 400, "expected an array", { ["input.2.summary"] = {} } },
      { 400, "its required 'reasoning' item", { ["input.2"] = REMOVED } },
      { 400, "its required following item", { ["input.3"] = user "Well?" } },
      { 400, "No tool output found", { ["input.4"] = REMOVED } },
      { 400, "empty string", { ["input.3.name"] = "" } },
      { 400, "Unknown parameter: 'input[2].index'", { ["input.3.index"] = 0 } },
    })
  end)

  it("Anthropic refuses", function()
    local marked = { type = "text", text = "Be good.", cache_control = MARK }
    local budget = { type = "enabled", budget_tokens = 2000 }
    assert_refuses("anthropic", MESSAGES, {
      { 400, "max_tokens: Field required", { max_tokens = REMOVED } },
      { 400, "maximum allowed number of output tokens", { max_tokens = 128001 } },
      { 400, "reasoning_effort: Extra inputs", { reasoning_effort = "low" } },
      { 400, "is not supported for this model", { thinking = budget } },
      { 400, "adaptive thinking", { model = "claude-4-5", thinking = { type = "adaptive" } } },
      { 400, "must be greater than", { model = "claude-4-5", thinking = budget } },
      { 400, "Found 5", { cache_control = MARK, system = { marked, marked, marked, marked } } },
      { 400, "top-level `system`", { ["messages.1.role"] = "system" } },
      { 400, "Invalid `signature`", { ["messages.2.content.1.thinking"] = "Other." } },
      { 400, "Expected `thinking`", { ["messages.2.content.1"] = REMOVED } },
      { 400, "cannot be `thinking`", { ["messages.2.content.2"] = REMOVED } },
      { 400, "valid dictionary", { ["messages.2.content.2.input"] = json.array() } },
      { 400, "at least 1 character", { ["messages.2.content.2.name"] = "" } },
      { 400, "non-empty content", { ["messages.2.content"] = json.array() } },
      { 400, "non-whitespace", { ["messages.1.content"] = "\n" } },
      { 400, "without `tool_result` blocks", UNANSWERED },
    })
  end)

  it("Gemini refuses", function()
    local extra = "messages.2.tool_calls.1.extra_content"
    assert_refuses("gemini", CHAT, {
      { 400, 'Unknown name \\"store', { store = false } },
      { 400, "missing a thought_signature", { [extra] = REMOVED } },
      { 400, "Corrupted", { [extra .. ".google.thought_signature"] = "c2lnbmVk" } },
      { 400, "number of function response parts", UNANSWERED },
      { 400, "Name cannot be empty", NAMELESS },
      { 400, "invalid argument", BROKEN },
      { 400, "must not be empty", EMPTY },
    })
  end)

  it("DeepSeek refuses", function()
    local lost = { ["messages.2.reasoning_content"] = REMOVED }
    assert_refuses("deepseek", CHAT, {
      { 400, "must be passed back", lost },
      { 400, "unknown variant `developer`", { ["messages.1.role"] = "developer" } },
      { 400, "must be followed by tool messages", UNANSWERED },
      { 400, "content or tool_calls must be set", EMPTY },
    })
    local endpoint <close> = model.serve(SCRIPT, { provider = "deepseek" })
    local sound = history(endpoint, CHAT, { model = "thoughtless" })
    assert.equal("", sound.messages[2].reasoning_content)
    assert.equal(200, (select(2, send(endpoint, CHAT.path, sound))))
    assert.equal(400, (select(2, send(endpoint, CHAT.path, changed(sound, lost)))))
  end)

  it("OpenRouter refuses", function()
    assert_refuses("openrouter", CHAT, {
      { 400, "Expected `thinking`", { ["messages.2.reasoning_details"] = REMOVED } },
      { 400, "Invalid `signature`", { ["messages.2.reasoning_details.1.text"] = "Hm" } },
      { 400, "Provider returned error", UNANSWERED },
      { 400, "at least 1 character", NAMELESS },
      { 400, "non-empty content", EMPTY },
    })
  end)

  it("Mistral refuses", function()
    assert_refuses("mistral", CHAT, {
      { 422, "extra_forbidden", { max_completion_tokens = 100 } },
      { 422, "reasoning_content", { ["messages.2.reasoning_content"] = "Hmm." } },
      { 400, "role 'user' after role 'tool'", { ["messages.4"] = user "Well?" } },
      { 400, "with a length of 9", { ["messages.2.tool_calls.1.id"] = "call_1" } },
      { 400, "Not the same number", UNANSWERED },
      { 400, "Function name was", NAMELESS },
      { 400, "either content or tool_calls", EMPTY },
    })
  end)

  it("Ollama refuses", function()
    assert_refuses("ollama", CHAT, {
      { 400, "invalid reasoning value", { reasoning_effort = "minimal" } },
      { 400, "invalid tool call arguments", BROKEN },
      { 400, "invalid message content type", EMPTY },
    })
  end)

  it("Anthropic lists its models in pages, to those who send its headers", function()
    local endpoint <close> = model.serve(THINKS, { provider = "anthropic", key = KEY })
    for header, status in pairs { ["x-api-key"] = 401, ["anthropic-version"] = 400 } do
      local without = changed(HEADERS, { [header] = REMOVED })
      assert.equal(status, (select(2, send(endpoint, "/v1/models", nil, without))))
    end
    local first = send(endpoint, "/v1/models")
    local second = send(endpoint, "/v1/models?after_id=" .. first.last_id)
    assert.same({ true, false, model.NAME }, { first.has_more, second.has_more, second.last_id })
  end)

  it("Claude caches only when asked, and only what has not changed", function()
    for provider, api in pairs { anthropic = MESSAGES, openrouter = CHAT } do
      local endpoint <close> = model.serve(SCRIPT, { provider = provider })
      local function cached(body)
        local usage = send(endpoint, api.path, body).usage
        return usage.cache_read_input_tokens or usage.prompt_tokens_details.cached_tokens
      end
      assert.equal(0, cached(history(endpoint, api)))
      local asking = history(endpoint, api, { cache_control = MARK })
      assert.is_true(cached(asking) > 0)
      assert.equal(0, cached(changed(asking, { ["messages.1.content"] = "Go on." })))
    end
  end)

  it("Ollama shows its window once the model is loaded, and drops what does not fit", function()
    local endpoint <close> = model.serve(THINKS, { provider = "ollama", window = 100 })
    assert.equal(0, #send(endpoint, "/api/ps").models)
    send(endpoint, "/api/generate", { model = model.NAME })
    assert.equal(100, send(endpoint, "/api/ps").models[1].context_length)
    local function count(messages)
      local body = { model = model.NAME, messages = messages }
      return send(endpoint, CHAT.path, body).usage.prompt_tokens
    end
    local task = user(("task "):rep(60))
    assert.is_true(count { task, user(("more "):rep(20)) } < count { task })
  end)
end)
