-- A talk with the model that the host holds itself, as the built-in agent does.
local chat = require "sbx.model.dialects.chat"
local errors = require "sbx.errors"
local json = require "sbx.json"
local log = require "sbx.log"

---@class sbx.Conversation
---@field private meter sbx.Meter
---@field private trajectory sbx.Trajectory
---@field private messages table[]
local Conversation = {}
Conversation.__index = Conversation

---@param meter sbx.Meter
---@param trajectory sbx.Trajectory
---@return sbx.Conversation
function Conversation.new(meter, trajectory)
  return setmetatable({ meter = meter, trajectory = trajectory, messages = {} }, Conversation)
end

---@param role "system"|"user"
---@param content string
function Conversation:say(role, content)
  table.insert(self.messages, { role = role, content = content })
  self.trajectory:add_message(role, content)
end

---@param call sbx.ToolCall
---@param content string
function Conversation:answer(call, content)
  table.insert(self.messages, { role = "tool", tool_call_id = call.id, content = content })
  self.trajectory:add_observation(call.id, content)
end

---Servers refuse a history that holds a nameless call or broken arguments, so those are mended.
---@param reply sbx.Reply
---@return table
local function as_message(reply)
  local message = { role = "assistant", content = reply.content }
  if reply.reasoning ~= "" then
    message[reply.reasoning_field] = reply.reasoning
  end
  for position, call in ipairs(reply.tool_calls) do
    local arguments = call.parsed and next(call.parsed) and call.arguments
    message.tool_calls = message.tool_calls or {}
    message.tool_calls[position] = {
      id = call.id,
      type = "function",
      ["function"] = {
        name = call.name:match("^[%w_-]+$") or "unknown",
        arguments = arguments or "{}",
      },
    }
  end
  return message
end

---Has the model speak next. Raises if the provider fails.
---@param tools? table[]
---@return sbx.Reply? reply
---@return string? cut_off why there is none: a budget, or a full context
function Conversation:listen(tools)
  local body = { stream = true, stream_options = { include_usage = true }, tools = tools }
  body.messages = self.messages
  self.meter:pin(chat, body)
  local reply, failure = self.meter:call { dialect = chat, body = body, text = json.encode(body) }
  if reply then
    -- Nothing would answer them, and servers refuse a history with unanswered calls.
    reply.tool_calls = tools and reply.tool_calls or {}
    table.insert(self.messages, as_message(reply))
    return reply
  end
  ---@cast failure -?
  if failure.code then
    error(errors.new(failure.code, "infrastructure", failure.message))
  elseif failure.cut_off == "context" then
    -- The cause may be a setting, such as --max-tokens, and only the provider's words show it.
    log.line("The context is full: %s", failure.message)
  end
  return nil, failure.cut_off
end

return Conversation
