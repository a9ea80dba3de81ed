-- One try at a request to the provider, and a judgement of whose fault a failure is.
local errors = require "sbx.errors"
local events = require "sbx.model.events"
local http = require "sbx.http"
local json = require "sbx.json"

local upstream = {}

local MAX_REFUSAL = 64 << 10
local PASSING = { [200] = true, [408] = true, [409] = true, [429] = true }

-- libcurl counts whole milliseconds, and must not give up while the clock still has time on it.
local TIMEOUT_MARGIN = 0.05

local CONTEXT_IS_FULL = {
  "context[ _]length",
  "context[ _]size",
  "context[ _]window",
  "prompt is too long",
  "input is too long",
  "too many tokens",
  "exceeds the maximum number of tokens",
}

---@class sbx.ModelRequest
---@field dialect sbx.Dialect
---@field body table
---@field text string the body as it is sent
---@field headers? table<string, string>
---@field relay? fun(sent: string, event: table?, content_type: string?) takes each event
---@field is_awaited? fun(): boolean whether whoever asked is still there, after a wait

---With neither `cut_off` nor `code`, another try may go better.
---@class sbx.ModelFailure
---@field message string
---@field cut_off? string set if the model's own work caused it, and is then why the work ended
---@field code? string set if trying again is pointless
---@field retry_after? string
---@field status? integer with `body`, the provider's refusal
---@field body? string
---@field is_of_request? boolean what was sent is refused, and not the account or the model

---@param said string
---@return boolean
local function says_context_is_full(said)
  for _, sign in ipairs(CONTEXT_IS_FULL) do
    if said:lower():find(sign) then
      return true
    end
  end
  return false
end

---The error in a body or an event. The rest may quote the request, and so say anything.
---@param body string
---@return { code?: any, type?: any, message?: any }
---@return string said
local function error_in(body)
  local decoded = json.decode_within(events.JSON_LIMITS, body)
  local problem = json.get("table", decoded, "error")
    or json.get("table", decoded, "response", "error")
  local writable, said = pcall(json.encode, problem)
  return problem or {}, problem and writable and said or body
end

---Only a 429 is taken at its every word, since a 400 may quote whatever the agent sent.
---@param status integer
---@param problem table
---@param body string
---@return boolean
local function is_out_of_credit(status, problem, body)
  return status == 429 and body:find("insufficient_quota") ~= nil
    or problem.code == "insufficient_quota"
    or problem.type == "insufficient_quota"
    or tostring(problem.message):find("^Your credit balance is too low") ~= nil
end

---@param endpoint sbx.Endpoint
---@param request sbx.ModelRequest
---@param response sbx.HttpResponse
---@param body string a refusal, or with status 200 what came in place of a reply
---@return sbx.ModelFailure
local function judge(endpoint, request, response, body)
  local status, problem, said = response.status, error_in(body)
  local failure = {
    message = endpoint:describe_refusal(status, status == 200 and said or body),
    status = status == 200 and 400 or status,
    body = endpoint:redact(body),
  }
  -- llama.cpp answers 500 to a history that holds the model's own broken call.
  local is_broken_call = request.relay and said:find("Failed to parse tool call arguments")
  if status == 401 or status == 402 or status == 403 or is_out_of_credit(status, problem, body) then
    failure.code = "provider_denied"
  elseif status == 413 or status ~= 429 and says_context_is_full(said) then
    failure.cut_off = "context"
  elseif status == 400 or status == 422 or is_broken_call then
    failure.code, failure.is_of_request = "provider_refused", true
  elseif PASSING[status] or status >= 500 then
    failure.retry_after = response.headers["retry-after"]
  else
    failure.code = "provider_refused"
  end
  return failure
end

---@param call sbx.core.HttpCall
---@return fun(): string|false
local function lines_of(call)
  return function()
    return errors.must(call:read_line(events.MAX_EVENT))
  end
end

---@param settings sbx.ModelSettings
---@param request sbx.ModelRequest
---@param draft sbx.Draft
---@param seconds number
---@return sbx.ModelFailure?
local function exchange(settings, request, draft, seconds)
  local endpoint = settings.endpoint
  local outgoing = endpoint:request(request.dialect.route, request.text, request.headers)
  outgoing.timeout, outgoing.idle_timeout = seconds, settings.stall_timeout
  local call <close>, response = http.open(outgoing)
  if response.status ~= 200 then
    return judge(endpoint, request, response, (http.read_body(call, MAX_REFUSAL)))
  end
  local fault = draft:read(request.dialect, lines_of(call), function(sent, event, is_fault)
    if request.relay and draft.begun then
      -- An error may quote any key, where a reply's own words may equal a placeholder.
      local shown = is_fault and endpoint:redact(sent) or endpoint:redact_reply(sent)
      request.relay(shown, event, response.headers["content-type"])
    end
  end)
  return fault and judge(endpoint, request, response, fault)
end

---@param settings sbx.ModelSettings
---@param request sbx.ModelRequest
---@param draft sbx.Draft takes the reply
---@param clock sbx.Clock
---@return sbx.ModelFailure? failure nil if the draft is whole
function upstream.try(settings, request, draft, clock)
  local failure, message, code = errors.returning(errors.of_outside, function()
    return exchange(settings, request, draft, math.max(clock:remaining(), 0) + TIMEOUT_MARGIN)
  end)
  if not message then
    return failure
  end
  local endpoint = settings.endpoint
  return {
    message = endpoint:address() .. ": " .. endpoint:without_secrets(message),
    cut_off = code == "too_large" and "reply_size"
      or code == "timeout" and clock:remaining() <= 0 and "time"
      or nil,
  }
end

return upstream
