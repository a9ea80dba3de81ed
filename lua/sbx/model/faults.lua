-- What a provider means by an error or by the end of a reply. Statuses and codes count before
-- words, and words count only in the error's own message, since the rest may quote the request.
local events = require "sbx.model.events"
local json = require "sbx.util.json"

local get = json.get

local faults = {}

---@alias sbx.Fault
---| "busy" # another try may go better
---| "denied" # the key or the account, until a person acts
---| "filtered" # this input or this output
---| "context" # the conversation does not fit the window
---| "max_tokens" # the conversation and the room asked for the reply do not
---| "bad_call" # the model's tool call could not be parsed
---| "setting" # something that the model has no say in
---| "refused" # something else in the request

---@param names_by_meaning table<string, string> each a list with spaces
---@return table<string, string> meanings by name
local function by_name(names_by_meaning)
  local meanings = {}
  for meaning, names in pairs(names_by_meaning) do
    for name in names:gmatch "%S+" do
      meanings[name] = meaning
    end
  end
  return meanings
end

local CODES = by_name {
  denied = [[insufficient_quota budget_exceeded billing_error billing_hard_limit_reached
    billing_not_active exceeded_current_quota_error authentication_error invalid_api_key]],
  filtered = [[content_filter content_policy_violation invalid_prompt bio_policy cyber_policy
    misalignment_policy_violation image_content_policy_violation data_inspection_failed]],
  busy = [[rate_limit_exceeded rate_limit_error rate_limited too_many_requests throttling
    throttlingexception resource_exhausted overloaded_error]],
  context = [[context_length_exceeded context_window_exceeded exceed_context_size_error
    request_too_large]],
  bad_call = "tool_use_failed output_parse_failed",
  setting = [[unsupported_parameter unknown_parameter unsupported_value missing_required_parameter
    invalid_encrypted_content model_not_found]],
}

---Patterns for a message in lower case. The first meaning that has a match stands. \n is where a
---message begins, also one that a proxy has wrapped in its own.
local WORDS = {
  -- These quote the model's own output, which may hold any of the later words.
  {
    "bad_call",
    "error parsing tool call",
    "failed to parse tool call",
    "failed to parse input at pos",
    "output that does not match the expected",
    "malformed_function_call",
  },
  {
    "denied",
    "\nyour credit balance is too low",
    "\nyou have reached your .-usage limits",
    "\nyou exceeded your current quota",
    "\nbudget has been exceeded",
    "\nexceededbudget",
    "\napi key not valid",
    "\napi key expired",
  },
  {
    "busy",
    "rate.?limit",
    "throttl",
    "too many requests",
    "tokens per min",
    "tokens per day",
    "%f[%a]tp[md]%f[%A]",
    "please wait before",
    "overloaded",
  },
  {
    "filtered",
    "content management policy",
    "content ?policy ?violation",
    "content filter",
    "content exists risk",
    "flagged as potentially violating",
    "input was flagged",
  },
  {
    "context",
    "context[ _]?length",
    "context[ _]?size",
    "context[ _]?window",
    "context limit",
    "max_model_len",
    "maximum model length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "too many tokens",
    "token limit exceeded",
    "exceeded model token limit",
    "exceeds the maximum number of tokens",
    "maximum prompt length",
    "maximum input length",
    "maximum allowed input length",
    "range of input length",
    "prompt exceeds max length",
    "prompt token count of %d+ exceeds",
    "input tokens exceed",
    "reduce the length of the messages",
    "current length is %d+ while limit is",
    "`inputs` tokens %+ `max_new_tokens`",
  },
  { "refused", "%l image", "image exceeds", "%.image%.source" },
  {
    "setting",
    "signature",
    "encrypted.content",
    "reasoning",
    "thinking",
    "cache_control",
    "max_%a*_?tokens",
    "temperature",
    "top_p",
    "parameter",
    "unrecognized request argument",
    "unknown name",
    "unknown field",
    "extra inputs are not permitted",
    "not supported",
    "does not support",
    "unsupported",
  },
}

local ROOM_FOR_THE_REPLY =
  { "max_%a*_?tokens", "in the completion", "for the completion", "in the output", "output tokens" }

---A server that fails may speak of the context too, as when its memory is short.
local OF_THE_PROMPT = { "maximum", "too long", "exceeds the", "greater than" }

local ENDINGS = by_name {
  stop = [[stop end_turn stop_sequence tool_calls tool_call tool_use function_call eos eos_token
    complete completed]],
  length = [[length max_tokens max_output_tokens incomplete model_length pause_turn
    model_context_window_exceeded]],
  filtered = [[content_filter content_filtered refusal safety recitation prohibited_content
    blocklist spii sensitive guardrail_intervened]],
  bad_call = [[malformed_function_call unexpected_tool_call too_many_tool_calls
    schema_enforcement_failed]],
}

local PASSING = { [200] = true, [408] = true, [409] = true }
local OF_THE_KEY = { [401] = true, [402] = true, [403] = true }
local OF_THE_REQUEST = { [400] = true, [422] = true }
local LONGEST_MESSAGE = 2000

---@class sbx.ProviderError
---@field status integer the response's, or the one that an error in a stream names
---@field codes string[]
---@field message string

---@param status integer
---@param body string
---@return sbx.ProviderError
function faults.parse(status, body)
  local decoded = json.decode_within(events.JSON_READING, body)
  local document = get("table", decoded, 1) or get("table", decoded)
  local problem = get("table", document, "error")
    or get("table", document, "response", "error")
    or get("table", document, "choices", 1, "error")
    or document
    or { message = body }
  local codes = {}
  for _, field in ipairs { "code", "type", "status" } do
    table.insert(codes, (get("string", problem, field) or ""):lower())
    local named = tostring(problem[field]):match "^[45]%d%d$"
    status = status == 200 and math.tointeger(tonumber(named)) or status
  end
  local message = get("string", problem, "message")
    or get("string", problem, "error")
    or get("string", problem, "detail")
    or get("string", problem, "message", "detail", 1, "msg")
    or ""
  -- A router passes its upstream's words on here.
  local upstream = get("string", problem, "metadata", "raw")
  message = upstream and message .. "\n" .. upstream or message
  return { status = status, codes = codes, message = message }
end

---@param message string
---@param patterns string[]
---@param first integer
---@return boolean
local function says_any(message, patterns, first)
  for position = first, #patterns do
    if message:find(patterns[position]) then
      return true
    end
  end
  return false
end

---@param problem sbx.ProviderError
---@return sbx.Fault? coded
---@return sbx.Fault? worded
local function meanings_of(problem)
  local message, coded = problem.message:sub(1, LONGEST_MESSAGE):lower(), nil
  message = "\n" .. message:gsub("invalid value: '.-'", "")
  message = message:gsub("[\"']message[\"']: ?[\"']", "\n"):gsub("exception %- ", "\n")
  for _, code in ipairs(problem.codes) do
    coded = coded or CODES[code]
  end
  for _, words in ipairs(WORDS) do
    if says_any(message, words, 2) then
      return coded, words[1]
    end
  end
  return coded, nil
end

---@param problem sbx.ProviderError
---@param has_retry_after boolean
---@return sbx.Fault
function faults.judge(problem, has_retry_after)
  local status, coded, worded = problem.status, meanings_of(problem)
  local meaning, message = coded or worded, problem.message:lower()
  local is_vague = worded == "context" and not says_any(message, OF_THE_PROMPT, 1)
  if status == 429 then
    -- Gemini's limit for a minute has the words of OpenAI's spent quota.
    local is_spent = coded == "denied"
      or meaning == "denied" and not message:find "current quota"
      or message:find "insufficient_quota"
    return is_spent and "denied" or "busy"
  elseif status == 402 and has_retry_after then
    return "busy"
  elseif status == 403 and (meaning == "filtered" or coded == "busy") then
    return meaning --[[@as sbx.Fault]]
  elseif OF_THE_KEY[status] then
    return "denied"
  elseif status >= 500 and is_vague then
    return coded or "busy"
  elseif meaning == "context" and says_any(message, ROOM_FOR_THE_REPLY, 1) then
    return "max_tokens"
  elseif coded or worded and worded ~= "setting" and worded ~= "refused" then
    return meaning --[[@as sbx.Fault]]
  elseif status == 413 then
    return "context"
  elseif PASSING[status] or status >= 500 then
    return "busy"
  end
  return OF_THE_REQUEST[status] and worded ~= "setting" and "refused" or "setting"
end

---@param reason? string why the provider says that a reply ended
---@return ("stop"|"length"|"filtered"|"bad_call")? ending nil if it is no known end of a reply
function faults.ending(reason)
  -- Gemini's has a prefix, as in "function_call_filter: MALFORMED_FUNCTION_CALL".
  local name = (reason or "stop"):sub(1, 100):lower()
  return ENDINGS[name:match "[%w_]*$"] or ENDINGS[name:match "^[%w_]*"]
end

return faults
