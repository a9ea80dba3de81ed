-- A model's reply, while it is being put together from a stream of events.
local core = require "sbx.core"
local events = require "sbx.model.events"
local json = require "sbx.json"

local get = json.get

local MAX_TOOL_CALLS = 1000

-- Arguments are written again, indented, each time that the trajectory is saved.
local ARGUMENT_LIMITS = { depth = 100, values = 100000 }

---@class sbx.ToolCall
---@field id string
---@field name string
---@field arguments string as the model wrote them
---@field parsed? table the same, if they are a JSON object
---@field problem? string if they are not

---@class sbx.Tokens
---@field input integer with those that were cached
---@field output integer with those spent on reasoning
---@field cached integer
---@field reasoning integer
---@field estimated? boolean the endpoint gave no count for some of them

---@class sbx.Reply
---@field content string
---@field reasoning string
---@field reasoning_field? string where this endpoint puts it, and expects it back
---@field tool_calls sbx.ToolCall[]
---@field finish_reason? string
---@field tokens? sbx.Tokens
---@field cache_written integer input tokens that went into the provider's cache

---@alias sbx.DraftCall { id: string, name: string, pieces: string[] }

---@class sbx.Draft
---@field begun? boolean some event has been part of a reply
---@field complete? boolean it came in one piece
---@field ended? boolean the last event has come
---@field finish_reason? string
---@field reasoning_field? string
---@field tokens? sbx.Tokens
---@field cache_written integer
---@field streamed integer bytes of pieces that are not kept, since a later event has them whole
---@field heard_at number
---@field call_at table<any, sbx.DraftCall>
---@field private calls sbx.DraftCall[]
---@field private content string[]
---@field private reasoning string[]
local Draft = {}
Draft.__index = Draft

---@return sbx.Draft
function Draft.new()
  local draft = { content = {}, reasoning = {}, calls = {}, call_at = {}, cache_written = 0 }
  draft.streamed, draft.heard_at = 0, core.now()
  return setmetatable(draft, Draft)
end

---@param content? string
---@param reasoning? string
function Draft:add(content, reasoning)
  self.content[#self.content + 1] = content
  self.reasoning[#self.reasoning + 1] = reasoning
end

---@param key any by which later events name it
---@return sbx.DraftCall
function Draft:begin_call(key)
  local call = { id = "", name = "", pieces = {} }
  self.call_at[key], self.calls[#self.calls + 1] = call, call
  return call
end

---@return boolean
function Draft:is_empty()
  return #self.content + #self.reasoning + #self.calls == 0
end

---@return boolean
function Draft:is_whole()
  return self.ended or self.complete or self.finish_reason ~= nil
end

---@param event table
---@return boolean
local function is_error(event)
  return (get("table", event, "error") or get("string", event, "error")) ~= nil
    or event.type == "error"
end

---Takes in a response to its end.
---@param dialect sbx.Dialect
---@param next_line fun(): string|false
---@param on_event fun(sent: string, event?: table, is_fault: any) hears of each
---@return string? fault what the server sent in place of a whole reply
function Draft:read(dialect, next_line, on_event)
  local last = "an empty body"
  for data, sent in events.of(next_line) do
    local event = get("table", json.decode_within(events.JSON_LIMITS, data))
    local is_fault = event and is_error(event) or not event and data:find("%S") and data ~= "[DONE]"
    if event and not is_fault then
      dialect.add_event(self, event)
      last = data
    end
    self.ended = self.ended or data == "[DONE]"
    self.heard_at = core.now()
    on_event(sent --[[@as string]], event, is_fault or self.finish_reason == "error")
    if is_fault then
      return data
    elseif self.ended then
      break
    end
  end
  if not self.begun or self.finish_reason == "error" then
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
  local parsed, problem = json.decode_within(ARGUMENT_LIMITS, arguments)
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
function Draft:finish(redact)
  local calls = {}
  for position = 1, math.min(#self.calls, MAX_TOOL_CALLS) do
    local call = self.calls[position]
    local arguments = redact(table.concat(call.pieces))
    local parsed, problem = parse_arguments(arguments)
    calls[position] = {
      id = call.id,
      name = redact(call.name),
      arguments = arguments,
      parsed = parsed,
      problem = problem,
    }
  end
  return {
    content = redact(table.concat(self.content)),
    reasoning = redact(table.concat(self.reasoning)),
    reasoning_field = self.reasoning_field,
    tool_calls = calls,
    finish_reason = self.finish_reason,
    tokens = self.tokens,
    cache_written = self.cache_written,
  }
end

return Draft
