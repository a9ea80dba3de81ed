-- As much of DNS as it takes to give a sandbox's programs an address for a name.
local dns = {}

---@class sbx.DnsQuery
---@field name string in lower case
---@field wants_ipv4 boolean
---@field wants_address boolean of either family
---@field package id string
---@field package question string

local HEADER_SIZE = 12
local TYPE_A, TYPE_AAAA, CLASS_IN = 1, 28, 1
local ANSWER, NO_SUCH_NAME = 0x8580, 3
local NAME_IN_QUESTION = 0xC000 | HEADER_SIZE

---No program may remember an answer past a change of the allow-list.
local SECONDS_TO_LIVE = 0

---@param message string
---@return sbx.DnsQuery?
function dns.parse(message)
  local labels, at = {}, HEADER_SIZE + 1
  while (message:byte(at) or 0) > 0 do
    table.insert(labels, message:sub(at + 1, at + message:byte(at)))
    at = at + message:byte(at) + 1
  end
  if #message < at + 4 then
    return nil
  end
  local kind = string.unpack(">I2", message, at + 1)
  return {
    name = table.concat(labels, "."):lower(),
    wants_ipv4 = kind == TYPE_A,
    wants_address = kind == TYPE_A or kind == TYPE_AAAA,
    id = message:sub(1, 2),
    question = message:sub(HEADER_SIZE + 1, at + 4),
  }
end

---@param query sbx.DnsQuery
---@param address? integer nil if there is no such name
---@return string
function dns.answer(query, address)
  local flags, record = address and ANSWER or ANSWER | NO_SUCH_NAME, ""
  if address and query.wants_ipv4 then
    record = (">I2I2I2I4I2I4"):pack(NAME_IN_QUESTION, TYPE_A, CLASS_IN, SECONDS_TO_LIVE, 4, address)
  end
  local header = (">c2I2I2I2I2I2"):pack(query.id, flags, 1, record == "" and 0 or 1, 0, 0)
  return header .. query.question .. record
end

return dns
