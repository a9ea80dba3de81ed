-- One try at a request to the provider, and what its failure means for the trial.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local events = require "sbx.model.events"
local faults = require "sbx.model.faults"
local http = require "sbx.host.http"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local upstream = {}

local MAX_REFUSAL = 64 << 10
local LONG_SILENCE = 30
local LONGEST_HOLD = 15 -- past which an agent might take a hidden thought for a dead stream
local SECONDS_BETWEEN_LOOKS = 0.1
local FOR_EVER = 1e8 -- `watch` ends the wait

---@class sbx.PreviousRequest
---@field input integer tokens
---@field size integer bytes
---@field thought integer bytes of its reply's reasoning, which the server may leave uncounted

---@class sbx.ModelRequest
---@field dialect sbx.Dialect
---@field pieces string[] of the body, since joining a long history costs more than sending it
---@field size integer of the body
---@field prompt sbx.Prompt
---@field max_tokens? number
---@field previous? sbx.PreviousRequest which this one only adds to
---@field headers? table<string, string>
---@field relay? fun(sent: string, event: table?, content_type: string?) takes each event
---@field is_relayed? boolean some have been, so no other try can take its place
---@field is_awaited? fun(): boolean whether whoever asked is still there, after a wait
---@field takes_empty? boolean an empty reply is not to be asked for again

---With neither `cut_off` nor `code`, another try may go better.
---@class sbx.ModelFailure
---@field message string
---@field fault? sbx.Fault|"empty"
---@field cut_off? string set if the model's own work caused it, and is then why the work ended
---@field code? string set if trying again is pointless
---@field retry_after? string
---@field status? integer with `body`, the provider's refusal
---@field body? string

local CUT_OFF_OF = { context = "context", max_tokens = "context", bad_call = "bad_tool_call" }
local CODE_OF = {
  denied = "provider_denied",
  filtered = "content_filter",
  setting = "provider_refused",
  refused = "provider_refused",
}

---@param endpoint sbx.Endpoint
---@param response sbx.HttpResponse
---@param body string a refusal, or with status 200 what came in place of a reply
---@param partial sbx.PartialReply
---@return sbx.ModelFailure
local function judge(endpoint, response, body, partial)
  local problem, retry_after = faults.parse(response.status, body), response.headers["retry-after"]
  local fault, shown = faults.judge(problem, retry_after ~= nil), body
  if not faults.ending(partial.finish_reason) then
    local ending = ("the reply ended with '%s'"):format(text.line(partial.finish_reason, 60))
    shown = problem.message == "" and ending or ending .. ": " .. problem.message
  end
  return {
    message = endpoint:describe_refusal(response.status, shown, fault == "filtered"),
    fault = fault,
    cut_off = CUT_OFF_OF[fault],
    code = CODE_OF[fault],
    retry_after = retry_after,
    status = response.status == 200 and 400 or response.status,
    body = endpoint:redact(body),
  }
end

---Holds events back until the reply has content, so that one with none can be asked for again.
---@param request sbx.ModelRequest
---@param endpoint sbx.Endpoint
---@param content_type? string
---@return fun(sent?: string, event?: table, is_error?: boolean, is_due: any)
local function relay_of(request, endpoint, content_type)
  local held = {}
  return function(sent, event, is_error, is_due)
    if sent and request.relay then
      -- An error may quote any key, where a reply's own words may equal a placeholder.
      local shown = is_error and endpoint:redact(sent) or endpoint:redact_reply(sent)
      table.insert(held, { sent = shown, event = event })
    end
    if is_due and held[1] then
      request.is_relayed = true
      for _, next_one in ipairs(held) do
        request.relay(next_one.sent, next_one.event, content_type)
      end
      held = {}
    end
  end
end

---@param endpoint sbx.Endpoint
---@param request sbx.ModelRequest
---@param partial sbx.PartialReply
---@param clock sbx.Clock
---@return sbx.ModelFailure?
local function exchange(endpoint, request, partial, clock)
  local outgoing = endpoint:request(request.dialect.route, nil, request.headers)
  outgoing.timeout = FOR_EVER
  local call <close>, response = http.open(outgoing, request.pieces)
  if response.status ~= 200 then
    return judge(endpoint, response, (http.read_body(call, MAX_REFUSAL)), partial)
  end
  local relay = relay_of(request, endpoint, response.headers["content-type"])
  local hold_until = core.now() + LONGEST_HOLD
  local fault = partial:read(request.dialect, function()
    return errors.must(call:read_line(events.MAX_EVENT))
  end, function(sent, event, is_error)
    local is_due = partial.has_content or partial.begun and core.now() > hold_until
    relay(sent, event, is_error, is_due and clock:remaining() > 0)
  end)
  local address = endpoint:address()
  if fault then
    local failure = judge(endpoint, response, fault, partial)
    relay(nil, nil, false, partial.begun and (failure.cut_off or failure.code))
    return failure
  elseif faults.ending(partial.finish_reason) == "filtered" then
    local message = ("%s ended the reply with %s"):format(
      address,
      json.encode(partial.finish_reason)
    )
    return { message = text.line(message, 400), fault = "filtered", code = CODE_OF.filtered }
  elseif partial:is_empty() and not (request.takes_empty and partial.finish_reason) then
    return { message = address .. " sent a reply with nothing in it", fault = "empty" }
  elseif clock:remaining() <= 0 then
    return { message = "the reply came after the agent's time was up", cut_off = "time" }
  end
  relay(nil, nil, false, true)
end

---@param request sbx.ModelRequest
---@param reply sbx.Reply
---@return sbx.PreviousRequest
function upstream.as_previous(request, reply)
  return {
    input = reply.tokens.input,
    size = request.size,
    thought = #json.encode(reply.reasoning),
  }
end

---For how long the provider has been silent, if that is longer than a model at work would be.
---@param model sbx.Model
---@param partial sbx.PartialReply
---@return number? seconds
function upstream.long_silence(model, partial)
  local silence = core.now() - partial.heard_at
  return silence > math.min(LONG_SILENCE, model.stall_timeout / 2) and silence or nil
end

---Returns when the call has stalled, or the model is seen to be still at work when its time is up.
---A silent call outlasts the clock, since only its end shows whether the model was thinking.
---@param model sbx.Model
---@param partial sbx.PartialReply
---@param clock sbx.Clock
---@return sbx.ModelFailure
local function watch(model, partial, clock)
  while true do
    local patience, left = partial.heard_at + model.stall_timeout - core.now(), clock:remaining()
    if patience <= 0 then
      local message = "%s: the server was silent for %g seconds"
      return { message = message:format(model.endpoint:address(), model.stall_timeout) }
    elseif left <= 0 and partial.written > 0 and not upstream.long_silence(model, partial) then
      return { message = "the agent's time ran out during a reply", cut_off = "time" }
    end
    errors.must(core.sleep(math.min(patience, left > 0 and left or SECONDS_BETWEEN_LOOKS)))
  end
end

---@param model sbx.Model
---@param request sbx.ModelRequest
---@param partial sbx.PartialReply takes the reply
---@param clock sbx.Clock
---@return sbx.ModelFailure? failure nil if the partial is whole
function upstream.try(model, request, partial, clock)
  local endpoint, failure = model.endpoint, nil
  local _, message, code = errors.returning(errors.of_outside, function()
    concurrent.race {
      function()
        failure = exchange(endpoint, request, partial, clock)
      end,
      function()
        failure = watch(model, partial, clock)
      end,
    }
  end)
  if not message then
    return failure
  end
  return {
    message = endpoint:address() .. ": " .. endpoint:without_secrets(message),
    cut_off = code == "too_large" and "reply_size" or nil,
  }
end

return upstream
