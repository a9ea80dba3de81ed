-- What each provider's errors and endings are taken to mean, and which provider a URL is.
local faults = require "sbx.model.faults"
local providers = require "sbx.model.providers"
local sbx = require "sbx"

local function said(message, fields)
  local problem = fields or {}
  problem.message = message
  return sbx.json.encode { error = problem }
end

local ERRORS = {
  busy = {
    { 200, said("Rate limit reached: too many tokens per min.", { code = "rate_limit_exceeded" }) },
    { 200, said("Too many tokens", { code = 429 }) },
    { 400, said "Too many tokens, please wait before trying again." },
    { 413, said("Request too large on tokens per minute (TPM)", { code = "rate_limit_exceeded" }) },
    { 429, said "The context length of your requests is over this minute's allowance." },
    {
      429,
      "[" .. said("You exceeded your current quota", { status = "RESOURCE_EXHAUSTED" }) .. "]",
    },
    { 403, said("Slow down.", { type = "rate_limit_error" }) },
    { 529, said("Overloaded", { type = "overloaded_error" }) },
    { 500, '{"error":{"message":"Oops."},"request":"my context window"}' },
    { 200, '{"choices":[{"delta":{"content":"context length"},"finish_reason":"abort"}]}' },
    { 503, said "No replica with context length 32768 is available" },
    { 500, said "Context size has been exceeded." },
    { 402, said "Too much in flight.", has_retry_after = true },
  },
  denied = {
    { 400, said 'AnthropicException - {"error":{"message":"Your credit balance is too low"}}' },
    {
      400,
      said("Provider returned error", { metadata = { raw = "You exceeded your current quota" } }),
    },
    { 402, said "Insufficient Balance" },
    { 429, said "Budget has been exceeded! Current cost: 11, Max budget: 10" },
    { 429, said("You exceeded your current quota", { code = "insufficient_quota" }) },
    { 400, said "You have reached your specified API usage limits." },
    { 400, said("Over the limit.", { type = "budget_exceeded", code = "400" }) },
    { 400, "[" .. said("API key not valid.", { status = "INVALID_ARGUMENT" }) .. "]" },
    { 200, said("No auth credentials found", { code = 401 }) },
  },
  filtered = {
    { 400, said("The response was filtered.", { code = "content_filter" }) },
    { 200, '{"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}' },
    { 403, said('m requires moderation. Your input was flagged for "violence"', { code = 403 }) },
    { 400, said "Content Exists Risk" },
  },
  context = {
    { 400, said "prompt is too long: 213462 tokens > 200000 maximum" },
    { 400, said "This model's maximum prompt length is 131072 but the request has 537812 tokens" },
    { 400, said "The input token count (9) exceeds the maximum number of tokens allowed (8)." },
    { 400, said "Please reduce the length of the messages or completion." },
    { 400, said "Invalid request: Your request exceeded model token limit: 262144" },
    { 400, said "Range of input length should be [1, 129024]" },
    { 400, '{"object":"error","message":"The prompt is longer than the maximum model length"}' },
    { 400, '{"error":"Trying to keep 9 tokens, which is greater than the context length"}' },
    { 400, said("Provider returned error", { metadata = { raw = "Input is too long" } }) },
    { 500, said "The maximum context length is 8192 tokens." },
    { 502, said "Your input exceeds the context window of this model" },
    { 413, "<html>Payload Too Large</html>" },
  },
  max_tokens = {
    { 422, '{"error":"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8"}' },
    { 400, said "'max_tokens' is too large: 9000. This model's maximum context length is 8192" },
    { 400, said "input length and `max_tokens` exceed context limit: 9 + 32000 > 20000" },
    { 400, said "The maximum context length is 8192 (9 in the messages, 9000 in the completion)." },
  },
  bad_call = {
    { 500, said "error parsing tool call: raw='Budget has been exceeded'" },
    {
      500,
      said 'error parsing tool call: raw=\'{"command":"grep rate limit\', err=unexpected end',
    },
    { 400, said("Failed to call a function.", { code = "tool_use_failed" }) },
  },
  setting = {
    { 400, said "Function call is missing a thought_signature in functionCall parts." },
    { 400, said "messages.1.content.0: Invalid `signature` in `thinking` block" },
    { 400, said "The `reasoning_content` in the thinking mode must be passed back to the API." },
    { 400, said "max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens" },
    { 400, said("No.", { code = "unsupported_parameter" }) },
    { 400, said 'Invalid JSON payload received. Unknown name "store": Cannot find field.' },
    { 422, '{"message":{"detail":[{"msg":"Extra inputs are not permitted"}]}}' },
    { 400, said "Unsupported parameter for gemini-3-pro-image-preview" },
    { 404, said "No such model." },
  },
  refused = {
    { 400, said "You uploaded an unsupported image." },
    { 400, said "Invalid value: 'rate limit'." },
    { 400, '{"error":{"message":"Bad input."},"input":"insufficient_quota, context length"}' },
  },
}

describe("a provider's error", function()
  for meaning, cases in pairs(ERRORS) do
    it("may mean " .. meaning, function()
      for _, case in ipairs(cases) do
        local problem = faults.parse(case[1], case[2])
        assert.equal(meaning, faults.judge(problem, case.has_retry_after), case[2])
      end
    end)
  end
end)

describe("the end of a reply", function()
  it("is normal only if it is known to be", function()
    for reason, ending in pairs {
      end_turn = "stop",
      STOP = "stop",
      model_length = "length",
      refusal = "filtered",
      ["content_filter: RECITATION"] = "filtered",
      ["function_call_filter: MALFORMED_FUNCTION_CALL"] = "bad_call",
      abort = false,
      insufficient_system_resource = false,
      never_heard_of = false,
    } do
      assert.equal(ending or nil, faults.ending(reason), reason)
    end
  end)
end)

describe("a provider", function()
  it("is known by its domain alone", function()
    for url, name in pairs {
      ["https://api.openai.com/v1"] = "openai",
      ["https://me:pw@API.anthropic.com:443"] = "anthropic",
      ["https://mine.openai.azure.com/openai/v1"] = "azure",
      ["https://openrouter.ai/api/v1"] = "openrouter",
      ["https://generativelanguage.googleapis.com/v1beta/openai"] = "gemini",
      ["https://api.deepseek.com"] = "deepseek",
      ["https://api.mistral.ai/v1"] = "mistral",
      ["https://api.anthropic.com.example.com/v1"] = false,
      ["https://api.anthropic.com@example.com/v1"] = false,
      ["https://example.com?@api.anthropic.com"] = false,
      ["https://notopenrouter.ai/v1"] = false,
    } do
      assert.equal(name or nil, providers.at(url), url)
    end
  end)

  it("has exceptions for some models and routes", function()
    assert.equal("responses", providers.describe("openai", "", "gpt-5.4").api)
    assert.equal("chat", providers.describe("openai", "", "gpt-4.1").api)
    assert.equal("chat", providers.describe("azure", "/openai/deployments/mine", "mine").api)
    assert.is_nil(providers.describe("openrouter", "", "qwen/qwen3").caches_on_request)
  end)
end)
