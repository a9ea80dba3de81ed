-- A model's reply, while it is being put together from a stream of events.
local core = require "sbx.core"
local events = require "sbx.model.events"
local faults = require "sbx.model.faults"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local get = json.get

local MAX_TOOL_CALLS = 1000
local ARGUMENT_READING = { depth = 100, values = 100000 }

-- A provider counts a few tokens for ending a reply. More than this were spent on hidden thinking.
local TOKENS_OF_NOTHING = 16

---@class sbx.ToolCall
---@field id string
---@field name string
---@field arguments string as the model wrote them
---@field parsed? table the same, if they are a JSON object
---@field problem? string if they are not
---@field native? table what else the provider put on it, as deltas.merge gathers it

---@class sbx.Tokens
---@field input integer with those that were cached
---@field output integer with those spent on reasoning
---@field cached integer
---@field reasoning integer
---@field estimated? boolean the endpoint gave no count for some of them

---What a trainer needs of a reply, where the endpoint gives it.
---@class sbx.Samples
---@field prompt_token_ids integer[]
---@field completion_token_ids integer[]
---@field logprobs number[]

---@class sbx.Reply
---@field content string
---@field reasoning string
---@field tool_calls sbx.ToolCall[]
---@field finish_reason? string in the provider's words
---@field ending? string in ours
---@field is_empty boolean it ended as usual, with nothing in it
---@field tokens? sbx.Tokens
---@field cache_written integer input tokens that went into the provider's cache
---@field cost? number as the provider reports it
---@field samples sbx.Samples
---@field native table the dialect's own record, from which the reply is sent back

---@alias sbx.PartialCall { id: string, name: string, pieces: string[], native?: table }

---@class sbx.PartialReply
---@field begun? boolean some event has been part of a reply
---@field complete? boolean it came in one piece
---@field ended? boolean the last event has come
---@field finish_reason? string
---@field tokens? sbx.Tokens
---@field cache_written integer
---@field cost? number
---@field samples sbx.Samples
---@field native table
---@field written integer grows whenever the model writes
---@field streamed integer bytes of pieces that are not kept, since a later event has them whole
---@field has_content? boolean it has written more than white space
---@field heard_at number when it last grew; any other event is only a keep-alive
---@field call_at table<any, sbx.PartialCall>
---@field private calls sbx.PartialCall[]
---@field private content string[]
---@field private reasoning string[]
local PartialReply = {}
PartialReply.__index = PartialReply

---@return sbx.PartialReply
function PartialReply.new()
  local partial = { cache_written = 0, written = 0, streamed = 0, heard_at = core.now() }
  setmetatable(partial, PartialReply):clear()
  return partial
end

---Forgets what was said, for an event that says it all again.
function PartialReply:clear()
  self.content, self.reasoning, self.calls, self.call_at, self.native = {}, {}, {}, {}, {}
  self.samples = { prompt_token_ids = {}, completion_token_ids = {}, logprobs = {} }
end

---Notes that the model has written this, whether or not it is kept.
---@param piece? string
function PartialReply:count(piece)
  self.written = self.written + #(piece or "")
  self.has_content = self.has_content or (piece or ""):find "%S" ~= nil
end

---@param content? string
---@param reasoning? string
function PartialReply:add(content, reasoning)
  self.content[#self.content + 1] = content
  self.reasoning[#self.reasoning + 1] = reasoning
  self:count(content)
  self:count(reasoning)
end

---@param key any by which later events name it
---@return sbx.PartialCall
function PartialReply:begin_call(key)
  local call = { id = "", name = "", pieces = {} }
  self.call_at[key], self.calls[#self.calls + 1] = call, call
  self.written, self.has_content = self.written + 1, true
  return call
end

---@param call sbx.PartialCall
---@param piece string
function PartialReply:add_arguments(call, piece)
  table.insert(call.pieces, piece)
  self:count(piece)
end

---@param kind "prompt_token_ids"|"completion_token_ids"|"logprobs"
---@param number any
function PartialReply:add_sample(kind, number)
  if type(number) == "number" then
    table.insert(self.samples[kind], math.max(math.min(number, 1e308), -1e308))
  end
end

---@return boolean
function PartialReply:is_whole()
  return self.ended or self.complete or self.finish_reason ~= nil
end

---@return boolean
function PartialReply:is_empty()
  local has_thought = self.tokens and self.tokens.output > TOKENS_OF_NOTHING
  return not self.has_content and not has_thought and faults.ending(self.finish_reason) == "stop"
end

---@param event table
---@return boolean
local function is_error(event)
  return (get("table", event, "error") or get("string", event, "error")) ~= nil
    or event.type == "error"
    or event.object == "error"
end

---@private
---@param dialect sbx.Dialect
---@param event table
function PartialReply:take(dialect, event)
  local progress = self.written + #self.native
  dialect.add_event(self, event)
  local begins_item = event.type == "response.output_item.added"
  if self.written + #self.native ~= progress or begins_item then
    self.heard_at = core.now()
  end
end

---Takes in a response to its end.
---@param dialect sbx.Dialect
---@param next_line fun(): string|false
---@param on_event fun(sent: string, event?: table, is_error: boolean) hears all but an odd ending
---@return string? fault what the server sent in place of a whole reply
function PartialReply:read(dialect, next_line, on_event)
  local last = "an empty body"
  for data, sent in events.of(next_line) do
    ---@cast sent -?
    local event = get("table", json.decode_within(events.JSON_READING, data))
    if event and is_error(event) or not event and data:find "%S" and data ~= "[DONE]" then
      on_event(sent, event, true)
      return data
    elseif event then
      self:take(dialect, event)
      last = data
    end
    if self.finish_reason == "error" then
      on_event(sent, event, true)
    end
    if not faults.ending(self.finish_reason) then
      return data
    end
    self.ended = self.ended or data == "[DONE]"
    on_event(sent, event, false)
    if self.ended then
      break
    end
  end
  if not self.begun then
    return last
  elseif not self:is_whole() then
    return "the stream ended before the reply did"
  end
end

---@param arguments string
---@return table? parsed
---@return string? problem
local function parse_arguments(arguments)
  if not arguments:find("%S") then
    return {}
  end
  local parsed, problem = json.decode_within(ARGUMENT_READING, arguments)
  if problem then
    return nil, problem
  elseif not arguments:find("^%s*{") then
    return nil, "not a JSON object"
  elseif not pcall(json.encode, parsed) then
    return nil, "JSON with too large a number"
  end
  return parsed
end

---@param redact fun(text: string): string applied to whole texts, as a key may span events
---@return sbx.Reply
function PartialReply:finish(redact)
  local function whole(pieces)
    return redact(text.join_surrogates(table.concat(pieces)))
  end
  local calls = {}
  for position = 1, math.min(#self.calls, MAX_TOOL_CALLS) do
    local call = self.calls[position]
    local arguments = whole(call.pieces)
    local parsed, problem = parse_arguments(arguments)
    calls[position] = {
      id = call.id,
      name = redact(call.name),
      arguments = arguments,
      parsed = parsed,
      problem = problem,
      native = call.native,
    }
  end
  return {
    content = whole(self.content),
    reasoning = whole(self.reasoning),
    tool_calls = calls,
    finish_reason = self.finish_reason,
    ending = faults.ending(self.finish_reason),
    is_empty = self:is_whole() and self:is_empty(),
    tokens = self.tokens,
    cache_written = self.cache_written,
    cost = self.cost,
    samples = self.samples,
    native = self.native,
  }
end

return PartialReply
