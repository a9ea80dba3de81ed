-- One plain HTTP request from a sandbox, read and written anew for a proxy or a server. What goes
-- out is framed here, so that no second request to another host can ride on it.
local errors = require "sbx.util.errors"

local must = errors.must

local http = {}

---@class sbx.PlainRequest
---@field method string
---@field target string
---@field version string
---@field headers string[] lines, less those that are written anew
---@field length? integer of the body
---@field rest string what has come after the head

local MAX_HEAD = 64 << 10

local WRITTEN_ANEW = {
  connection = true,
  ["content-length"] = true,
  host = true,
  ["keep-alive"] = true,
  ["proxy-authorization"] = true,
  ["proxy-connection"] = true,
  upgrade = true,
}

---@param program sbx.core.Stream
---@param status string such as "403 Forbidden"
---@param message string
---@return nil
function http.refuse(program, status, message)
  local head = "HTTP/1.1 %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
  must(program:write(head:format(status, #message + 1) .. message .. "\n", math.huge))
end

---@param program sbx.core.Stream
---@param received string
---@return string? head without its blank line
---@return string? rest
local function read_head(program, received)
  while #received <= MAX_HEAD do
    local stop = received:find("\r\n\r\n", 1, true)
    if stop then
      return received:sub(1, stop + 1), received:sub(stop + 4)
    end
    local chunk = must(program:read(math.huge))
    if not chunk then
      return nil
    end
    received = received .. chunk
  end
end

---@param program sbx.core.Stream
---@param received? string what has been read from it already
---@return sbx.PlainRequest? request nil once it has been refused
function http.read_request(program, received)
  local head, rest = read_head(program, received or "")
  local method, target, version, lines = (head or ""):match "^(%u+) (%g+) (HTTP/1%.[01])\r\n(.*)"
  if not method then
    return http.refuse(program, "400 Bad Request", "This is not an HTTP/1 request.")
  end
  local request = { method = method, target = target, version = version, headers = {}, rest = rest }
  for line in lines:gmatch "(.-)\r\n" do
    local name = (line:match "^([%w_.-]+):[\t -~\128-\255]*$" or ""):lower()
    if name == "content-length" then
      request.length = math.tointeger(tonumber(line:match ":%s*(%d+)%s*$"))
    end
    if name == "" or name == "content-length" and not request.length then
      return http.refuse(program, "400 Bad Request", "A header is malformed.")
    elseif name == "transfer-encoding" then
      return http.refuse(program, "411 Length Required", "A body must have a Content-Length.")
    elseif not WRITTEN_ANEW[name] then
      table.insert(request.headers, line)
    end
  end
  return request
end

---@param request sbx.PlainRequest whose target is a path
---@param authority string
---@param proxy? sbx.HostProxy if it goes to one
---@return string
function http.head(request, authority, proxy)
  local target = proxy and "http://" .. authority .. request.target or request.target
  local lines = { ("%s %s %s"):format(request.method, target, request.version) }
  table.insert(lines, "Host: " .. authority)
  table.move(request.headers, 1, #request.headers, #lines + 1, lines)
  if request.length then
    table.insert(lines, "Content-Length: " .. request.length)
  end
  if proxy and proxy.authorization then
    table.insert(lines, "Proxy-Authorization: " .. proxy.authorization)
  end
  return table.concat(lines, "\r\n") .. "\r\nConnection: close\r\n\r\n"
end

return http
