-- One HTTP request from a sandbox, and its response. Nothing that is read is trusted.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"

---@class sbx.GatewayRequest
---@field method string
---@field path string without its query
---@field headers table<string, string> by lower-case name

---Raised in place of serving a request. With no status, the peer is gone.
---@class sbx.Refusal
---@field status? integer
---@field message string

---@class sbx.Connection
---@field responded? boolean
---@field private tunnel sbx.core.Tunnel
---@field private deadline number for the whole request
---@field private received integer
---@field private buffer string
---@field private at integer where its unread part starts
local Connection = {}
Connection.__index = Connection

local Refusal = {}

local MAX_HEAD = 64 << 10
local MAX_BODY = 16 << 20
local SECONDS_TO_ASK = 30
local SECONDS_TO_LINGER = 1
local TOO_LARGE = "the request is over the gateway's limit of 16 MiB"

---@param status? integer
---@param message string
---@return any never
function Connection.refuse(status, message)
  error(setmetatable({ status = status, message = message }, Refusal))
end

local refuse = Connection.refuse

---@param raised any
---@return boolean
function Connection.is_refusal(raised)
  return getmetatable(raised) == Refusal
end

---Passes on the value of a call on the tunnel. What the peer can cause ends this connection alone.
---@generic T
---@param value T?
---@param message? string
---@param code? string
---@param blame? sbx.Blame
---@return T
local function carried(value, message, code, blame)
  if code == "timeout" then
    refuse(408, "the request did not arrive whole in time")
  elseif code == "network" then
    refuse(nil, message --[[@as string]])
  end
  return errors.must(value, message, code, blame)
end

---@param tunnel sbx.core.Tunnel
---@return sbx.Connection
function Connection.new(tunnel)
  local deadline = core.now() + SECONDS_TO_ASK
  local connection = { tunnel = tunnel, deadline = deadline, received = 0, buffer = "", at = 1 }
  return setmetatable(connection, Connection)
end

---@private
function Connection:receive()
  local chunk = carried(self.tunnel:read(self.deadline - core.now()))
    or refuse(self.received > 0 and 400 or nil, "the request ended before it was whole")
  self.buffer, self.at, self.received = self.buffer:sub(self.at) .. chunk, 1, self.received + #chunk
end

---@private
---@return string line without its end
function Connection:line()
  while true do
    local stop = self.buffer:find("\n", self.at, true)
    if stop then
      local line = self.buffer:sub(self.at, stop - 1):gsub("\r$", "")
      self.at = stop + 1
      return line
    elseif #self.buffer - self.at > MAX_HEAD then
      refuse(431, "a line of the request is over the gateway's limit of 64 KiB")
    end
    self:receive()
  end
end

---@private
---@param size integer
---@param parts string[] takes them
function Connection:bytes(size, parts)
  while size > 0 do
    if self.at > #self.buffer then
      self:receive()
    end
    local part = self.buffer:sub(self.at, self.at + size - 1)
    parts[#parts + 1], self.at, size = part, self.at + #part, size - #part
  end
end

---@return sbx.GatewayRequest
function Connection:read_head()
  local first = self:line()
  local method, target = first:match("^(%u+) (%g+) HTTP/1%.[01]$")
  if not method then
    refuse(400, "this is not an HTTP/1 request")
  end
  local headers, size = {}, #first
  for line in self.line, self do
    size = size + #line + 2
    local name, value = line:match("^([%w_.-]+):([\t -~\128-\255]*)$")
    if size > MAX_HEAD then
      refuse(431, "the headers are over the gateway's limit of 64 KiB")
    elseif line == "" then
      break
    elseif not name then
      refuse(400, "a header is malformed")
    end
    headers[name:lower()] = (value:match("%S.*") or ""):match(".*%S") or ""
  end
  return { method = method, path = target:match("^[^?]*"), headers = headers }
end

---@private
---@param parts string[]
function Connection:read_chunks(parts)
  local total = 0
  repeat
    local line = self:line()
    local digits = line:match("^0*(%x+)") or refuse(400, "a chunk's size is malformed")
    local size = #digits <= 8 and tonumber(digits, 16) or math.maxinteger // 2
    -- Each chunk counts for what it costs to keep, so that many tiny ones are refused as well.
    total = total + size + #line + 32
    if total > MAX_BODY then
      refuse(413, TOO_LARGE)
    end
    self:bytes(size, parts)
    self:line()
  until size == 0
end

---@param request sbx.GatewayRequest
---@return string
function Connection:read_body(request)
  local headers, parts = request.headers, {}
  local size = tonumber((headers["content-length"] or "0"):match("^%d+$"))
    or refuse(400, "Content-Length is malformed")
  if size > MAX_BODY then
    refuse(413, TOO_LARGE)
  elseif (headers["content-encoding"] or "identity") ~= "identity" then
    refuse(415, "the gateway takes no compressed requests")
  elseif headers.expect then
    self:write "HTTP/1.1 100 Continue\r\n\r\n"
  end
  if headers["transfer-encoding"] then
    self:read_chunks(parts)
  else
    self:bytes(size, parts)
  end
  return table.concat(parts)
end

---@private
---@param bytes string
function Connection:write(bytes)
  carried(self.tunnel:write(bytes, math.huge))
end

---@private
---@param status integer
---@param content_type string
---@param framing string the header that says where the body ends
---@return string
function Connection:head(status, content_type, framing)
  self.responded = true
  local head = "HTTP/1.1 %d %s\r\nContent-Type: %s\r\n%s\r\nConnection: close\r\n\r\n"
  return head:format(status, status == 200 and "OK" or "Refused", content_type, framing)
end

---@param status integer
---@param body string JSON
function Connection:respond(status, body)
  self:write(self:head(status, "application/json", "Content-Length: " .. #body) .. body)
end

---In a form that the clients of OpenAI and of Anthropic both read.
---@param status integer
---@param message string
function Connection:respond_with_error(status, message)
  local kind = status == 402 and "insufficient_quota" or "invalid_request_error"
  local problem = { type = kind, code = kind, message = message }
  self:respond(status, json.encode { type = "error", error = problem })
end

---Sends part of a 200 response. "" ends it, and the peer takes one without that for broken.
---@param bytes string
---@param content_type? string
function Connection:stream(bytes, content_type)
  local head = not self.responded
    and self:head(200, content_type or "application/json", "Transfer-Encoding: chunked")
  self:write(("%s%x\r\n"):format(head or "", #bytes) .. bytes .. "\r\n")
end

---Whether the peer has not hung up, once its request is read.
---@return boolean
function Connection:is_open()
  local chunk, _, code = self.tunnel:read(0.001)
  return chunk ~= false and code ~= "network"
end

---Closing on unread input would reset the connection, and the peer could lose the response.
function Connection:linger()
  self.tunnel:finish()
  local deadline = core.now() + SECONDS_TO_LINGER
  repeat
  until not self.tunnel:read(deadline - core.now())
end

return Connection
