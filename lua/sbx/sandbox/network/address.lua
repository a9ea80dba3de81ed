-- IP addresses and ranges. An address is its 16 bytes, with IPv4 in IPv6's block for it.
local core = require "sbx.core"

local addresses = {}

---@class sbx.Range
---@field first string
---@field bits integer

local IPV4 = ("\0"):rep(10) .. "\255\255"
local NAT64 = "\0\100\255\155" .. ("\0"):rep(8) -- 64:ff9b::/96, which leads to IPv4 addresses

---@param written string
---@return string? address
function addresses.parse(written)
  if written:find "^[%x:.]+$" then
    return core.parse_ipv6(written:find ":" and written or "::ffff:" .. written)
  end
end

---As a URL holds it.
---@param address string
---@return string
function addresses.show(address)
  if address:sub(1, #IPV4) == IPV4 then
    return ("%d.%d.%d.%d"):format(address:byte(-4, -1))
  end
  return ("[%x:%x:%x:%x:%x:%x:%x:%x]"):format(string.unpack(">I2I2I2I2I2I2I2I2", address))
end

---@param written string an address, with or without "/BITS"
---@return sbx.Range?
function addresses.parse_range(written)
  local first, bits = written:match "^(.*)/(%d%d?%d?)$"
  local address = addresses.parse(first or written)
  local length = 128
  if bits then
    length = tonumber(bits) + (first:find ":" and 0 or 8 * #IPV4)
  end
  if address and length <= 128 then
    return { first = address, bits = length }
  end
end

---@param range sbx.Range
---@param address string
---@return boolean
function addresses.contains(range, address)
  local whole, spare = range.bits // 8, 8 - range.bits % 8
  return address:sub(1, whole) == range.first:sub(1, whole)
    and (whole == 16 or address:byte(whole + 1) >> spare == range.first:byte(whole + 1) >> spare)
end

---@alias sbx.AddressScope "local"|"private"|"public"

---"local" leads to the host itself or to its own link, where clouds keep their credentials.
local BLOCKS = {
  ["local"] = "0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 224.0.0.0/3 ::/96 fe80::/10 ff00::/8"
    .. " 100.100.100.200 192.0.0.192 168.63.129.16 fd00:ec2::254",
  private = "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10",
}

local blocks = {} ---@type { scope: sbx.AddressScope, range: sbx.Range }[]
for _, scope in ipairs { "local", "private" } do
  for written in BLOCKS[scope]:gmatch "%S+" do
    table.insert(blocks, { scope = scope, range = addresses.parse_range(written) })
  end
end

---@param address string
---@return sbx.AddressScope
---@return integer bits of the block that gives it that scope
function addresses.scope(address)
  if address:sub(1, #NAT64) == NAT64 then
    address = IPV4 .. address:sub(-4)
  end
  for _, block in ipairs(blocks) do
    if addresses.contains(block.range, address) then
      return block.scope, block.range.bits
    end
  end
  return "public", 0
end

return addresses
