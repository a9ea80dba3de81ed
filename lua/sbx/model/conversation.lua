-- A talk with a model that the host holds itself, for a suite, an agent or a judge.
local common = require "sbx.model.dialects.common"
local concurrent = require "sbx.util.concurrent"
local dialects = require "sbx.model.dialects"
local errors = require "sbx.util.errors"
local fields = require "sbx.model.fields"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local upstream = require "sbx.model.upstream"
local validate = require "sbx.util.validate"

---@class sbx.ConversationOptions
---@field system? string
---@field messages? { role: "user"|"assistant", content: string }[] earlier turns
---@field tools? sbx.Tool[]

---@class sbx.ModelCall
---@field id string
---@field name string
---@field arguments? table nil if they are no JSON object
---@field problem? string what they are then

---@class sbx.ModelReply
---@field text string
---@field reasoning string
---@field calls sbx.ModelCall[]
---@field finish "stop"|"length"|"bad_call"

---The fields are the runtime's own, and may change.
---@class sbx.Conversation
---@field private meter sbx.Meter
---@field private around fun(send: function): sbx.ModelReply?, string?
---@field private dialect sbx.Dialect
---@field private body table every field of a request but its history
---@field private prompt sbx.Prompt
---@field private history string[] each message, encoded once
---@field private marked { at: integer, source: string }[] the last two that can be cached up to
---@field private calls sbx.ToolResult[] of the last reply, until they are sent
---@field private said string[] by the user, likewise
---@field private previous? sbx.PreviousRequest
---@field private last_head? table
---@field private is_sending? boolean
---@field private is_unanswered? boolean the last request got no reply, and may be sent again
local Conversation = { __name = "sbx.Conversation" }
Conversation.__index = Conversation

local NOT_ANSWERED = "This call was not run."
local CUT_SHORT = { length = "reply_size", bad_call = "bad_tool_call" }

local OPTIONS = {
  system = validate.string,
  messages = validate.list(validate.table),
  tools = validate.list(validate.table),
}
local MESSAGE = { role = validate.one_of { "user", "assistant" }, content = validate.string }
local TOOL = {
  name = validate.rule("up to 64 letters, digits, '_' and '-'", function(name)
    return type(name) == "string" and #name <= 64 and name:match "^[%w_-]+$"
  end),
  description = validate.string,
  parameters = validate.rule('a JSON schema with type = "object"', function(schema)
    return json.get("string", schema, "type") == "object" and schema
  end),
}

---@param given? sbx.ConversationOptions
---@param call string
---@return sbx.ConversationOptions
local function check_options(given, call)
  local options, names = validate.fields(given, OPTIONS, call), {}
  for position, tool in ipairs(options.tools or {}) do
    local where = ("%s: tool %d"):format(call, position)
    local name =
      validate.value(validate.fields(tool, TOOL, where).name, TOOL.name, where .. ": name")
    names[name] = names[name] and errors.misuse("%s: two tools are called %s", call, name) or true
  end
  for position, message in ipairs(options.messages or {}) do
    local where = ("%s: message %d"):format(call, position)
    validate.fields(message, MESSAGE, where)
    validate.value(message.role, MESSAGE.role, where .. ": role")
    validate.value(message.content, MESSAGE.content, where .. ": content")
    if message.role == "assistant" and (options.messages[position - 1] or {}).role ~= "user" then
      errors.misuse("%s is the assistant's, and so must follow one of the user's", where)
    end
  end
  if not string.find(options.system or "", "%S") then
    options.system = nil
  end
  return options
end

---@param meter sbx.Meter
---@param given? sbx.ConversationOptions
---@param call string
---@param around? fun(send: function): sbx.ModelReply?, string? makes each call to the model
---@return sbx.Conversation
function Conversation.new(meter, given, call, around)
  local options, dialect = check_options(given, call), dialects[meter.model.api]
  local body, trajectory =
    dialect.open(meter.model, options.system, options.tools), meter.trajectory
  local self = setmetatable({
    meter = meter,
    around = around or function(send)
      return send()
    end,
    dialect = dialect,
    body = body,
    prompt = { system = trajectory.hide(options.system or ""), tools = body.tools or json.array() },
    history = {},
    marked = {},
    calls = {},
    said = {},
  }, Conversation)
  self:add(body[dialect.history_field])
  body[dialect.history_field] = nil
  if options.system then
    trajectory:add_message("system", self.prompt.system)
  end
  for _, message in ipairs(options.messages or {}) do
    if message.role == "user" then
      self:say(message.content)
    else
      self:add_news()
      self:add { dialect.message("assistant", message.content) }
      trajectory:add_message("agent", trajectory.hide(message.content)).is_copied_context = true
    end
  end
  return self
end

---@private
---@param messages table[]
function Conversation:add(messages)
  for _, message in ipairs(messages) do
    table.insert(self.history, json.encode(message))
  end
end

---Moves what was said since the last reply into the history, in a form that any server takes: a
---result for every call, and then at most one message of the user's.
---@private
function Conversation:add_news()
  local dialect, news = self.dialect, {}
  for _, call in ipairs(self.calls) do
    call.output = call.output or NOT_ANSWERED
  end
  if self.calls[1] then
    news = dialect.results(self.calls)
  end
  if self.said[1] then
    if news[1] and self.meter.model.provider.needs_reply_after_results then
      table.insert(news, dialect.message("assistant", common.NOTHING))
    end
    table.insert(news, dialect.message("user", table.concat(self.said, "\n\n")))
  end
  self:add(news)
  self.calls, self.said = {}, {}
  -- The earlier mark is where the cache is read, however many blocks have come since.
  if news[1] and dialect.mark then
    local mark = { at = #self.history, source = json.encode(dialect.mark(news[#news])) }
    self.marked = { mark, self.marked[1] }
  end
end

---A request up to its history, which is the same from step to step.
---@private
---@param is_cached boolean
---@return { source: string, max_tokens?: number, is_cached: boolean }
function Conversation:head(is_cached)
  if not self.last_head or self.last_head.is_cached ~= is_cached then
    local dialect, body = self.dialect, common.without(self.body, {})
    fields.pin(self.meter.model, dialect, body, is_cached and not dialect.mark)
    local source = ('%s,"%s":['):format(json.encode(body):sub(1, -2), dialect.history_field)
    self.last_head =
      { source = source, max_tokens = fields.max_tokens(dialect, body), is_cached = is_cached }
  end
  return self.last_head
end

---@private
---@return sbx.ModelRequest
function Conversation:request()
  -- Writing to a cache costs extra, which a lone question would never earn back.
  local is_cached = (self.body.tools ~= nil or self.previous ~= nil)
    and self.meter.model.sampling.cache_control == nil
  local head, marked = self:head(is_cached), {}
  for _, mark in ipairs(is_cached and self.marked or {}) do
    marked[mark.at] = mark.source
  end
  local history, pieces, size = self.history, { head.source }, #head.source
  for position = 1, #history do
    local message = marked[position] or history[position]
    local after = position < #history and "," or "]}"
    pieces[2 * position], pieces[2 * position + 1] = message, after
    size = size + #message + #after
  end
  return {
    dialect = self.dialect,
    pieces = pieces,
    size = size,
    prompt = self.prompt,
    max_tokens = head.max_tokens,
    previous = self.previous,
  }
end

---@private
---@param reply sbx.Reply
---@return sbx.ModelReply
function Conversation:take(reply)
  -- Nothing would answer them.
  reply.tool_calls = self.body.tools and reply.tool_calls or {}
  self:add(self.dialect.echo(reply))
  local calls = {}
  for position, call in ipairs(reply.tool_calls) do
    self.calls[position] = { id = call.id }
    -- A copy, since the trajectory holds the arguments too.
    local arguments = call.parsed and json.decode(json.encode(call.parsed))
    calls[position] =
      { id = call.id, name = call.name, arguments = arguments, problem = call.problem }
  end
  return { text = reply.content, reasoning = reply.reasoning, calls = calls, finish = reply.ending }
end

---@private
---@return sbx.ModelReply?, string?
function Conversation:call_model()
  self:add_news()
  local request = self:request()
  local reply, failure = self.meter:call(request)
  if reply and not reply.is_empty then
    self.previous = upstream.as_previous(request, reply)
    return self:take(reply)
  elseif not failure then
    return nil, "empty_reply"
  elseif failure.code then
    error(errors.new(failure.code, "infrastructure", failure.message))
  elseif failure.fault == "bad_call" then
    self:add { self.dialect.message("assistant", common.NOTHING) }
    return { text = "", reasoning = "", calls = {}, finish = "bad_call" }
  elseif failure.cut_off == "context" then
    log.line("The context is full: %s", failure.message)
  end
  return nil, failure.cut_off
end

---Offers these tools from now on, in place of any others.
---@param tools? sbx.Tool[]
function Conversation:offer(tools, ...)
  validate.no_more("conversation:offer", ...)
  tools = check_options({ tools = tools }, "conversation:offer").tools
  self.body.tools = self.dialect.open(self.meter.model, nil, tools).tools
  self.last_head = nil
  self.prompt = { system = self.prompt.system, tools = self.body.tools or json.array() }
end

---Adds a message of the user's.
---@param content string
function Conversation:say(content, ...)
  validate.no_more("conversation:say", ...)
  table.insert(self.said, validate.value(content, validate.string, "conversation:say: the message"))
  local trajectory = self.meter.trajectory
  trajectory:add_message("user", trajectory.hide(content))
end

---Adds the result of one of the last reply's calls.
---@param call sbx.ModelCall
---@param output string
function Conversation:answer(call, output, ...)
  validate.no_more("conversation:answer", ...)
  validate.value(output, validate.string, "conversation:answer: the output")
  for _, awaited in ipairs(self.calls) do
    if awaited.id == json.get("string", call, "id") and not awaited.output then
      awaited.output = output
      local trajectory = self.meter.trajectory
      return trajectory:add_observation(awaited.id, trajectory.hide(output))
    end
  end
  errors.misuse "conversation:answer takes a call of the last reply, and each only once"
end

---Has the model speak next. Raises if the provider fails.
---@return sbx.ModelReply? reply
---@return string? cut_off why there is none, such as a budget or a full context
function Conversation:send(...)
  validate.no_more("conversation:send", ...)
  if self.is_sending then
    errors.misuse "conversation:send is under way already; tasks side by side need one each"
  elseif not self.said[1] and not self.calls[1] and not self.is_unanswered then
    errors.misuse "conversation:send has nothing to send; say something, or answer a call"
  end
  self.is_sending, self.is_unanswered = true, true
  local _ <close> = concurrent.defer(function()
    self.is_sending = false
  end)
  local reply, cut_off = self.around(function()
    return self:call_model()
  end)
  self.is_unanswered = not reply
  return reply, cut_off
end

---Says something, and returns the text of the reply.
---@param content string
---@return string? reply
---@return string? cut_off why there is none, or why it is cut short
function Conversation:ask(content, ...)
  validate.no_more("conversation:ask", ...)
  self:say(content)
  local reply, cut_off = self:send()
  if not reply then
    return nil, cut_off
  end
  return reply.text, CUT_SHORT[reply.finish]
end

return Conversation
