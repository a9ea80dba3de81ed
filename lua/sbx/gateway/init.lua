-- The model gateway of one trial. docs/gateway.md says what it forwards, refuses and blames.
local Body = require "sbx.gateway.body"
local Connection = require "sbx.gateway.connection"
local common = require "sbx.model.dialects.common"
local concurrent = require "sbx.concurrent"
local dialects = require "sbx.model.dialects"
local errors = require "sbx.errors"
local json = require "sbx.json"
local policy = require "sbx.gateway.policy"
local sandbox = require "sbx.sandbox"
local text = require "sbx.text"

local refuse = Connection.refuse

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
  return setmetatable({ address = address, owner = owner, accept = accept, refusals = 0 }, Gateway)
end

---A stream of chat completions gives its counts only if asked, in an event that has no choices.
---@param dialect sbx.Dialect
---@param fields table
---@return boolean added whether the agent had not asked, and so does not expect that event
local function ask_for_usage(dialect, fields)
  local asked = json.get("boolean", fields, "stream_options", "include_usage")
  if dialect ~= dialects.chat or fields.stream ~= true or asked then
    return false
  end
  fields.stream_options = common.with(fields.stream_options, "include_usage", true)
  return true
end

---@private
---@param connection sbx.Connection
---@param head sbx.GatewayRequest
---@param dialect sbx.Dialect
---@return sbx.ModelRequest
function Gateway:admit(connection, head, dialect)
  local body, meter = Body.parse(connection:read_body(head)), self.owner.meter
  local objection = policy.objection(dialect, body.fields, meter.model)
  if objection then
    refuse(403, objection)
  elseif
    not pcall(json.encode, { body.fields.tools or common.list(body.fields, "input", 1, "tools") })
  then
    refuse(400, "the tools are nested too deeply, or hold too large a number")
  end
  local hides_usage = ask_for_usage(dialect, body.fields)
  meter:pin(dialect, body.fields)
  return {
    dialect = dialect,
    body = body.fields,
    text = body:encode(),
    headers = {
      ["anthropic-version"] = head.headers["anthropic-version"],
      ["anthropic-beta"] = head.headers["anthropic-beta"],
    },
    is_awaited = function()
      return connection:is_open()
    end,
    relay = function(sent, event, content_type)
      if not (hides_usage and event and event.usage and not common.list(event, "choices")[1]) then
        connection:stream(sent, content_type)
      end
    end,
  }
end

---@private
---@param connection sbx.Connection
---@param request sbx.ModelRequest
function Gateway:forward(connection, request)
  local owner = self.owner
  -- The results of the last tool calls are worth keeping, even if no reply is to follow.
  owner.trajectory:add_history(request.dialect.history(request.body))
  local reply, failure = owner.meter:call(request)
  owner.trajectory:save()
  self.refusal = failure and (failure.code or failure.cut_off) and failure or nil
  if reply then
    return connection:stream ""
  end
  ---@cast failure -?
  if failure.cut_off and failure.cut_off ~= "context" then
    owner.stop(failure.cut_off)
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
function Gateway:route(connection)
  local head = connection:read_head()
  local route = head.method .. " " .. head.path
  if DIALECT_AT[route] then
    self:forward(connection, self:admit(connection, head, DIALECT_AT[route]))
  elseif route == "GET /v1/models" then
    local model = { id = self.owner.meter.model, object = "model", created = 0, owned_by = "sbx" }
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
  elseif refusal.is_of_request and meter.steps > 0 then
    return "refused"
  end
  error(errors.new("provider_refused", "infrastructure", refusal.message))
end

return Gateway
