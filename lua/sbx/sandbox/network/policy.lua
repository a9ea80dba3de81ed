-- What a sandbox may reach: a `network` option, read once and then asked about each connection.
local addresses = require "sbx.sandbox.network.address"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@alias sbx.NetworkOption boolean|{ allow: string[] }

---One entry of an allow-list. With no name, suffix or range it is "*".
---@class sbx.AllowRule
---@field name? string
---@field suffix? string with its leading dot
---@field range? sbx.Range
---@field port? integer

---Where a connection goes. Only one that is left to a proxy has no address.
---@class sbx.Destination
---@field name? string what the program asked for, unless that was the address
---@field address? string
---@field port? integer

---@class sbx.Policy
---@field given sbx.NetworkOption
---@field private rules sbx.AllowRule[]
local Policy = {}
Policy.__index = Policy

---The name by which a sandbox reaches the host's 127.0.0.1, since that address is its own too.
Policy.HOST = "host.docker.internal"
Policy.LOOPBACK = assert(addresses.parse "127.0.0.1")

Policy.NOT_LISTED = "it is not on the allow-list"

local MOST_RULES = 10000
local FORMS = "a host name, *.suffix, an address, a range or *, with a :port if wanted"

---Whether DNS can carry it, and no resolver would take it for an address.
---@param name string in lower case
---@return boolean
function Policy.is_name(name)
  for label in (name .. "."):gmatch "([^.]*)%." do
    if #label > 63 or not label:find "^[%l%d_][%l%d_-]*$" then
      return false
    end
  end
  local last = name:match "[^.]*$"
  return #name <= 253 and not last:find "^%d+$" and not last:find "^0x%x*$"
end

---@param entry string
---@return string host
---@return string? port
local function split_port(entry)
  local host, port = entry:match "^%[(.*)%]:(%d+)$"
  if not host then
    host, port = entry:match "^([^:]*):(%d+)$"
  end
  return host or entry:match "^%[(.*)%]$" or entry, port
end

---@param entry string
---@return sbx.AllowRule?
local function parse_rule(entry)
  local host, port = split_port(entry:lower())
  local rule = { port = port and validate.integer(1, 65535)(port) }
  local name = host:gsub("%.$", "")
  if port and not rule.port then
    return nil
  elseif host == "*" then
    return rule
  elseif name:find "^%*%." and Policy.is_name(name:sub(3)) then
    rule.suffix = name:sub(2)
  elseif Policy.is_name(name) then
    rule.name = name
  else
    rule.range = addresses.parse_range(host)
  end
  return (rule.suffix or rule.name or rule.range) and rule or nil
end

---@param given? sbx.NetworkOption
---@param where string
---@return sbx.Policy
function Policy.new(given, where)
  if given == nil or type(given) == "boolean" then
    return setmetatable({ given = given == true, rules = { given and {} or nil } }, Policy)
  elseif type(given) ~= "table" or given[1] ~= nil or next(given) == nil then
    errors.misuse('%s must be true, false or a list such as { allow = { "example.com" } }', where)
  end
  local allow = validate.fields(given, { allow = validate.list(validate.string) }, where).allow
  if #allow > MOST_RULES then
    errors.misuse("%s: allow has over %d entries", where, MOST_RULES)
  end
  local rules = {}
  for position, entry in ipairs(allow) do
    rules[position] = parse_rule(entry)
      or errors.misuse("%s: allow has '%s', which is not %s", where, text.line(entry, 80), FORMS)
  end
  return setmetatable({ given = { allow = json.array(allow) }, rules = rules }, Policy)
end

---@param rule sbx.AllowRule
---@param name? string nil if the program gave an address
---@return boolean
local function covers_name(rule, name)
  if rule.suffix then
    return name ~= nil and name:sub(-#rule.suffix) == rule.suffix
  elseif rule.name then
    return name == rule.name
  end
  return not rule.range
end

---@param rule sbx.AllowRule
---@param port? integer any, if nil
---@return boolean
local function covers_port(rule, port)
  return not rule.port or not port or rule.port == port
end

---Whether the name may be looked up at all. Asking for any other could carry data out.
---@param name string
---@param port? integer any, if nil
---@return true?, string? why not
function Policy:allows_name(name, port)
  if name == Policy.HOST then
    return self:allows { address = Policy.LOOPBACK, port = port }
  end
  for _, rule in ipairs(self.rules) do
    if covers_name(rule, name) and covers_port(rule, port) then
      return true
    end
  end
  return nil, Policy.NOT_LISTED
end

---@param destination sbx.Destination
---@return true?, string? why not
function Policy:allows(destination)
  local name, address, port = destination.name, destination.address, destination.port
  if name and not self:allows_name(name, port) then
    return nil, Policy.NOT_LISTED
  elseif not address then
    return true
  end
  local scope, block_bits = addresses.scope(address)
  local least_bits = scope == "local" and 128 or block_bits
  for _, rule in ipairs(self.rules) do
    local fits
    if rule.range then
      fits = rule.range.bits >= least_bits and addresses.contains(rule.range, address)
    elseif scope == "private" then
      fits = self.given == true or name ~= nil and name == rule.name
    else
      fits = scope == "public" and covers_name(rule, name)
    end
    if fits and covers_port(rule, port) then
      return true
    end
  end
  local shown = addresses.show(address)
  if scope == "local" then
    return nil, ("%s is the host's own or link-local, and is not itself listed"):format(shown)
  elseif scope == "private" and name then
    return nil, ("%s is private, so it takes the exact name or a private range"):format(shown)
  end
  return nil, Policy.NOT_LISTED
end

return Policy
