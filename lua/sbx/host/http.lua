-- HTTP requests, while other tasks go on.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local must = errors.must

local http = {}

local MAX_BODY = 64 << 20

---@class sbx.HttpRequest
---@field url string
---@field method? string GET, or POST if there is a body
---@field headers? table<string, string>
---@field body? string
---@field unix_socket? string
---@field follow_redirects? boolean
---@field timeout? number|string for the whole call; 10 minutes
---@field idle_timeout? number|string for any one silence
---@field max_bytes? integer|string of a body that is collected; 64 MiB
---@field on_data? fun(chunk: string, response: sbx.HttpResponse) takes a 2xx body as it arrives

---@class sbx.HttpResponse
---@field status integer
---@field headers table<string, string> by lower-case name
---@field body? string

local REQUEST = {
  url = validate.name,
  method = validate.rule("an HTTP method such as GET", function(method)
    return type(method) == "string" and method:match("^%u+$")
  end),
  headers = validate.settings,
  body = validate.string,
  unix_socket = validate.name,
  follow_redirects = validate.boolean,
  timeout = validate.duration,
  idle_timeout = validate.duration,
  max_bytes = validate.size,
  on_data = validate.callback,
}

---Returns as soon as the status and the headers are in, and raises if they never come.
---@param given sbx.HttpRequest
---@param pieces? string[] a body that is never joined, and must not change during the call
---@return sbx.core.HttpCall call to be closed
---@return sbx.HttpResponse
function http.open(given, pieces)
  local request = validate.fields(given, REQUEST, "sbx.http.request")
  validate.value(request.url, validate.name, "sbx.http.request: url")
  request.method = request.method or (request.body or pieces) and "POST" or "GET"
  request.pieces = pieces
  request.timeout = request.timeout or 600
  for position, setting in ipairs(request.headers or {}) do
    request.headers[position] = setting:gsub("=", ": ", 1)
  end

  local call = must(core.http(request))
  local status, head = call:head()
  local headers = {}
  for name, value in head:gmatch("\n([^:\r\n]+):[ \t]*([^\r\n]*)") do
    headers[name:lower()] = value
  end
  return call, { status = status, headers = headers }
end

---@param call sbx.core.HttpCall
---@param max_bytes integer
---@return string start of the body
---@return boolean whole
function http.read_body(call, max_bytes)
  local chunks, size = {}, 0
  repeat
    local chunk = must(call:read())
    chunks[#chunks + 1] = chunk or nil
    size = size + #(chunk or "")
  until not chunk or size > max_bytes
  return table.concat(chunks), size <= max_bytes
end

---Any status is a response. `nil, message, code` means that none came, or not all of it.
---@param request sbx.HttpRequest
---@return sbx.HttpResponse?, string? message, string? code
function http.request(request)
  return errors.returning(errors.of_outside, function()
    local call <close>, response = http.open(request)
    if request.on_data and response.status // 100 == 2 then
      local chunk = must(call:read())
      while chunk do
        request.on_data(chunk, response)
        chunk = must(call:read())
      end
      return response
    end
    local max_bytes = validate.size(request.max_bytes) or MAX_BODY
    local body, whole = http.read_body(call, max_bytes)
    if not whole then
      must(nil, ("the reply is over %d bytes"):format(max_bytes), "too_large")
    end
    response.body = body
    return response
  end)
end

return http
