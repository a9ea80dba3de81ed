-- A pod's allow-list. Its guest may make no network device, so its programs are given a proxy.
local Policy = require "sbx.sandbox.network.policy"
local addresses = require "sbx.sandbox.network.address"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local http = require "sbx.sandbox.network.http"
local validate = require "sbx.util.validate"

local must = errors.must

local pod_proxy = {}

local LISTENER = 1 -- the model's gateway has 0
local OWN_HOSTS = "localhost,127.0.0.1"
local SECONDS_BETWEEN_LOOKS = 0.05

---@param request sbx.PlainRequest whose target becomes a path, if it was a URL
---@return string? host
---@return integer? port
local function take_destination(request)
  local authority = request.target
  if request.method ~= "CONNECT" then
    authority, request.target = request.target:match "^http://([^/]*)(/.*)"
  end
  local host, port = (authority or ""):lower():match "^([^:]*):?(%d*)$"
  if host and (Policy.is_name(host) or addresses.parse(host)) then
    return host, port == "" and 80 or validate.integer(1, 65535)(port)
  end
end

---@param network sbx.Network
---@param program sbx.core.Stream
local function serve_connection(network, program)
  local request = http.read_request(program)
  if not request then
    return
  end
  local host, port = take_destination(request)
  if not (host and port) then
    return http.refuse(program, "400 Bad Request", "The request names no host.")
  end
  local link <close>, why = network:connect(host, port)
  if not link then
    http.refuse(program, "403 Forbidden", ("%s cannot be reached: %s."):format(host, why))
  elseif request.method == "CONNECT" then
    must(program:write("HTTP/1.1 200 Connected\r\n\r\n", math.huge))
    link:relay(program, request.rest)
  else
    link:forward(program, request)
  end
end

---@param network sbx.Network
local function serve(network)
  while true do
    while not network:has_room() do
      concurrent.sleep(SECONDS_BETWEEN_LOOKS)
    end
    local accepted = must(core.accept(network.handle, LISTENER))
    network:start_connection(function()
      local program <close> = accepted
      serve_connection(network, program)
    end)
  end
end

---@param network sbx.Network
---@return string[] settings that send a command there
function pod_proxy.start(network)
  local url = "http://127.0.0.1:" .. must(core.listen(network.handle, LISTENER))
  network.neighbourhood.background:start(function()
    serve(network)
  end)
  local settings = {}
  for name, value in pairs { http_proxy = url, https_proxy = url, no_proxy = OWN_HOSTS } do
    table.insert(settings, name .. "=" .. value)
    table.insert(settings, name:upper() .. "=" .. value)
  end
  return settings
end

return pod_proxy
