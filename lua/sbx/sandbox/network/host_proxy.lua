-- The proxy that the host's environment names for a connection.
local addresses = require "sbx.sandbox.network.address"
local core = require "sbx.core"
local validate = require "sbx.util.validate"

local host_proxy = {}

---@class sbx.HostProxy
---@field url string
---@field origin? string where to send plain HTTP requests, in place of asking for a tunnel
---@field authorization? string for those

---@param name string
---@return string?
local function variable(name)
  return validate.name(os.getenv(name)) or validate.name(os.getenv(name:upper()))
end

---@param host string
---@param address? string
---@return boolean
local function is_exempt(host, address)
  for entry in (variable "no_proxy" or ""):lower():gmatch "[^,%s]+" do
    local range, suffix = addresses.parse_range(entry), "." .. entry:gsub("^%*?%.", "")
    if range and address and addresses.contains(range, address) then
      return true
    elseif entry == "*" or ("." .. host):sub(-#suffix) == suffix then
      return true
    end
  end
  return false
end

---@param login string as a URL holds it
---@return string
local function basic(login)
  local decoded = login:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  return "Basic " .. core.base64(decoded)
end

---Many proxies make tunnels only for HTTPS, so port 80 goes as plain requests.
---@param host string a name or an address
---@param port integer
---@return sbx.HostProxy?
function host_proxy.find(host, port)
  local url = variable(port == 80 and "http_proxy" or "https_proxy") or variable "all_proxy"
  if not url or is_exempt(host, addresses.parse(host)) then
    return nil
  end
  local scheme = url:match "^(%w+)://" or "http"
  if port ~= 80 or not scheme:find "^https?$" then
    return { url = url }
  end
  local authority = url:gsub("^%w+://", ""):match "^[^/]*"
  local login, server = authority:match "^(.*)@(.*)$"
  local origin = ("%s://%s"):format(scheme, server or authority)
  return { url = url, origin = origin, authorization = login and basic(login) }
end

return host_proxy
