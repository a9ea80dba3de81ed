-- The model gateway of one trial. docs/gateway.md says what it forwards and refuses.
local Body = require "sbx.model.gateway.body"
local Connection = require "sbx.model.gateway.connection"
local Signatures = require "sbx.model.gateway.signatures"
local common = require "sbx.model.dialects.common"
local concurrent = require "sbx.util.concurrent"
local dialects = require "sbx.model.dialects"
local errors = require "sbx.util.errors"
local fields = require "sbx.model.fields"
local json = require "sbx.util.json"
local policy = require "sbx.model.gateway.policy"
local sandbox = require "sbx.sandbox"
local text = require "sbx.util.text"
local upstream = require "sbx.model.upstream"

local refuse = Connection.refuse

local GARBAGE_WEIGHT, SMALL_HEAP = 8, 4 << 20

---@class sbx.GatewayAddress
---@field url string
---@field origin string
---@field key string for programs that insist on one

---@class sbx.GatewayOwner
---@field meter sbx.Meter
---@field trajectory sbx.Trajectory
---@field stop fun(reason: string) hears that a budget is used up
---@field log fun(line: string)

---@class sbx.Gateway
---@field address sbx.GatewayAddress
---@field private owner sbx.GatewayOwner
---@field private accept fun(): sbx.core.Tunnel
---@field private refusals integer
---@field last_note? string
---@field private refusal? sbx.ModelFailure if that was the provider's last answer
---@field private signatures sbx.Signatures
---@field private last? { dialect: sbx.Dialect, body: sbx.Body, answered?: sbx.PreviousRequest }
local Gateway = {}
Gateway.__index = Gateway

local REQUESTS_AT_ONCE = 4
local REFUSALS_LOGGED = 100

local DIALECT_AT = {}
for _, dialect in pairs(dialects) do
  DIALECT_AT["POST /v1" .. dialect.route] = dialect
end

---@param box sbx.Sandbox
---@param owner sbx.GatewayOwner
---@return sbx.Gateway
function Gateway.open(box, owner)
  local port, accept = sandbox.listen(box)
  local origin = "http://127.0.0.1:" .. port
  local address = { origin = origin, url = origin .. "/v1", key = "sbx-gateway" }
  local gateway = { address = address, owner = owner, accept = accept, refusals = 0 }
  gateway.signatures = Signatures.new(owner.meter.model.provider)
  return setmetatable(gateway, Gateway)
end

---A stream of chat completions gives its counts only if asked, in an event that has no choices.
---@param dialect sbx.Dialect
---@param body table
---@return boolean added whether the agent had not asked, and so does not expect that event
local function ask_for_usage(dialect, body)
  local asked = json.get("boolean", body, "stream_options", "include_usage")
  if dialect ~= dialects.chat or body.stream ~= true or asked then
    return false
  end
  body.stream_options = common.with(body.stream_options, "include_usage", true)
  return true
end

---@private
---@param dialect sbx.Dialect
---@param body sbx.Body
---@return sbx.Prompt
function Gateway:prompt_in(dialect, body)
  local opening, texts = body:opening(), {}
  for _, said in ipairs(dialect.history(opening)) do
    if said.role == "user" then
      break
    elseif said.role == "system" then
      table.insert(texts, said.text)
    end
  end
  local tools = json.get("table", body.fields, "tools")
    or json.get("table", opening, "input", 1, "tools")
    or json.array()
  if not pcall(json.encode, { { { tools } } }) then
    refuse(400, "the tools are nested too deeply, or hold too large a number")
  end
  return { system = self.owner.trajectory.hide(table.concat(texts, "\n")), tools = tools }
end

---Checks a request, and gives it what the run and the provider need it to have.
---@private
---@param source string
---@param dialect sbx.Dialect
---@return sbx.ModelRequest request
---@return boolean hides_usage
function Gateway:admit(source, dialect)
  local model, last = self.owner.meter.model, self.last
  last = last and last.dialect == dialect and last or nil
  local body = Body.parse(source, dialect.history_field, last and last.body)
  local objection = policy.objection(dialect, body.fields, model.id)
  if objection then
    refuse(403, objection)
  end
  local prompt, hides_usage = self:prompt_in(dialect, body), ask_for_usage(dialect, body.fields)
  local wants_caching = model.provider.caches_on_request ~= nil
    and not source:find('"cache_control"', 1, true)
  fields.pin(model, dialect, body.fields, wants_caching)
  body:change_messages(function(message)
    return self.signatures:restore(message)
  end)
  local encoded = body:encode()
  local request = { dialect = dialect, pieces = { encoded }, size = #encoded, prompt = prompt }
  request.max_tokens = fields.max_tokens(dialect, body.fields)
  if last and body.history and body.history.extends then
    request.previous = last.answered
  end
  self.last = { dialect = dialect, body = body }
  -- The results of the last tool calls are worth keeping, even if no reply is to follow.
  local news = body.history and body.history.known > 0
  local history = news and { [dialect.history_field] = body.fields[dialect.history_field] }
  self.owner.trajectory:add_history(dialect.history(history or body.fields), #source)
  return request, hides_usage
end

---What it would mean if the agent gave up after this answer. Nil if it may well be done.
---@private
---@param request sbx.ModelRequest
---@param reply? sbx.Reply
---@param failure? sbx.ModelFailure
---@return sbx.ModelFailure?
function Gateway:refusal_in(request, reply, failure)
  local text_alone = reply and reply.ending == "stop" and not reply.tool_calls[1] and reply.content
  local has_stray_call = text_alone and text_alone:find "</tool_call>%s*$"
  if reply and reply.ending == "bad_call" or has_stray_call then
    return { message = "the tool call could not be read", cut_off = "bad_tool_call" }
  elseif text_alone and not text_alone:find "%S" then
    return { message = "the reply was empty", cut_off = "empty_reply" }
  elseif failure and failure.fault == "refused" and not self.owner.meter:is_first(request) then
    return { message = failure.message, cut_off = "refused" }
  end
  return failure and (failure.code or failure.cut_off) and failure or nil
end

---@private
---@param connection sbx.Connection
---@param failure sbx.ModelFailure
function Gateway:pass_on(connection, failure)
  if failure.code and not failure.status then
    error(errors.new(failure.code, "infrastructure", failure.message))
  elseif failure.cut_off and not failure.status then
    self.owner.stop(failure.cut_off)
    -- Agents decide whether to try again by such words, and by any number in them.
    refuse(402, ("this trial is out of budget (%s)"):format(failure.cut_off))
  end
  self:note(failure.message)
  if self.refusal and not connection.responded then
    connection:respond(failure.status, failure.body)
  end
end

---@private
---@param connection sbx.Connection
---@param head sbx.GatewayRequest
---@param dialect sbx.Dialect
function Gateway:forward(connection, head, dialect)
  local request, hides_usage = self:admit(connection:read_body(head), dialect)
  local admitted = assert(self.last)
  request.headers = {
    ["anthropic-version"] = head.headers["anthropic-version"],
    ["anthropic-beta"] = head.headers["anthropic-beta"],
  }
  function request.is_awaited()
    return connection:is_open()
  end
  function request.relay(sent, event, content_type)
    if not (hides_usage and event and event.usage and not common.list(event, "choices")[1]) then
      connection:stream(sent, content_type)
    end
  end
  -- Each request leaves a history's worth of garbage, and many long trials would double the heap.
  collectgarbage("step", math.max(GARBAGE_WEIGHT * request.size - SMALL_HEAP, 0) // 1024 + 1)
  local reply, failure = self.owner.meter:call(request)
  self.owner.trajectory:save()
  self.refusal = self:refusal_in(request, reply, failure)
  if not reply then
    return self:pass_on(connection, assert(failure))
  elseif dialect == dialects.chat then
    self.signatures:keep(reply)
  end
  admitted.answered = upstream.as_previous(request, reply)
  connection:stream ""
end

---@private
---@param connection sbx.Connection
function Gateway:route(connection)
  local head = connection:read_head()
  local route = head.method .. " " .. head.path
  if DIALECT_AT[route] then
    self:forward(connection, head, DIALECT_AT[route])
  elseif route == "GET /v1/models" then
    local model =
      { id = self.owner.meter.model.id, object = "model", created = 0, owned_by = "sbx" }
    connection:respond(200, json.encode { object = "list", data = { model } })
  else
    refuse(404, "the gateway has no route " .. text.line(route, 100))
  end
end

---@private
---@param line string
function Gateway:note(line)
  self.refusals, self.last_note = self.refusals + 1, line
  if self.refusals <= REFUSALS_LOGGED then
    self.owner.log(line)
  end
end

---@private
---@param connection sbx.Connection
function Gateway:answer(connection)
  local served, raised = pcall(self.route, self, connection)
  local refusal = raised --[[@as sbx.Refusal]]
  if not served and not Connection.is_refusal(refusal) then
    error(refusal, 0)
  elseif not served and refusal.status then
    self:note(("%d: %s"):format(refusal.status, refusal.message))
    if not connection.responded then
      -- A peer that is gone needs no answer, and any other trouble meets the next accept.
      pcall(connection.respond_with_error, connection, refusal.status, refusal.message)
    end
  end
  connection:linger()
end

---Serves until it is cancelled. Raises if the provider is of no more use.
function Gateway:serve()
  local workers = {}
  for position = 1, REQUESTS_AT_ONCE do
    workers[position] = function()
      while true do
        local tunnel <close> = self.accept()
        self:answer(Connection.new(tunnel))
      end
    end
  end
  self.refusal = nil
  concurrent.race(workers)
end

---Judges a turn that the agent has just ended by itself, before its requests are cancelled.
---Raises if it gave up on a failing provider.
---@return string? cut_off
function Gateway:judge()
  local meter, refusal = self.owner.meter, self.refusal
  local trouble = meter:provider_trouble()
  if trouble then
    error(errors.new("provider_unavailable", "infrastructure", "the agent gave up: " .. trouble))
  elseif not refusal or refusal.cut_off then
    return refusal and refusal.cut_off
  end
  error(errors.new(refusal.code, "infrastructure", refusal.message))
end

return Gateway
