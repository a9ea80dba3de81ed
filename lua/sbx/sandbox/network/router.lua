-- Answers the packets that a guest's router passes on: queries for names, and the first packet of
-- each connection. A name gets an address that means nothing outside its sandbox, and is really
-- looked up only when a program connects there.
local Policy = require "sbx.sandbox.network.policy"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local dns = require "sbx.sandbox.network.dns"
local errors = require "sbx.util.errors"

local must = errors.must

---@class sbx.Router
---@field private network sbx.Network
---@field private tunnel sbx.core.Tunnel
---@field private names string[] each has the address that many after BEFORE_NAMES
---@field private positions table<string, integer>
---@field private connecting table<string, true>
local Router = {}
Router.__index = Router

-- As core/wire/network.h has them.
local OWN_ADDRESS = 198 << 24 | 18 << 16 | 2
local BEFORE_NAMES = OWN_ADDRESS + 8
local MOST_NAMES = 50000

local TCP = 6
local UDP_HEADERS_SIZE = 28
local HEADERS = "> xx I2 xxxxx B xx xxxx I4 xx I2"

---@private
---@param name string
---@return integer? address
---@return string? why there is none
function Router:address_of(name)
  local network = self.network
  if network.neighbourhood.members[name] == network.handle or name == "sandbox" then
    return OWN_ADDRESS
  elseif not network.neighbourhood.members[name] then
    local allowed, why = network.policy:allows_name(name)
    if not Policy.is_name(name) then
      return nil, "it is no host's name"
    elseif not allowed then
      return nil, why
    elseif not self.positions[name] and #self.names >= MOST_NAMES then
      return nil, ("the sandbox has asked for over %d names"):format(MOST_NAMES)
    end
  end
  if not self.positions[name] then
    table.insert(self.names, name)
    self.positions[name] = #self.names
  end
  return BEFORE_NAMES + self.positions[name]
end

---@private
---@param packet string
function Router:answer_query(packet)
  local query = dns.parse(packet:sub(UDP_HEADERS_SIZE + 1))
  if not query then
    return
  end
  local address, why = self:address_of(query.name)
  if why and query.wants_address then
    self.network:note_refusal(query.name, why)
  end
  must(self.tunnel:write(packet:sub(1, UDP_HEADERS_SIZE) .. dns.answer(query, address), math.huge))
end

---The program's connect() waits for the far end, and so fails if that is not listening.
---@private
---@param packet string
---@param host string
---@param port integer
function Router:carry(packet, host, port)
  local is_admitted = false
  local _ <close> = concurrent.defer(function()
    if not is_admitted then
      self.tunnel:write(packet, math.huge)
    end
  end)
  local link <close> = self.network:connect(host, port)
  if link then
    is_admitted = true
    local program <close> = must(core.admit(self.network.handle, packet))
    link:relay(program)
  end
end

---A program repeats its first packet until it is answered, so one with no room is just dropped.
---@private
---@param packet string
---@param address integer
---@param port integer
function Router:start_connection(packet, address, port)
  local identity = packet:sub(17, 28) -- its destination, ports and sequence number
  local host = self.names[address - BEFORE_NAMES]
    or ("%d.%d.%d.%d"):format((">I4"):pack(address):byte(1, 4))
  if self.connecting[identity] or not self.network:has_room() then
    return
  end
  self.network:start_connection(function()
    local _ <close> = concurrent.defer(function()
      self.connecting[identity] = nil
    end)
    self:carry(packet, host, port)
  end)
  self.connecting[identity] = true
end

---@private
---@param received string
---@return string rest
function Router:take_packets(received)
  local at = 1
  while #received - at + 1 >= UDP_HEADERS_SIZE do
    local size, protocol, address, port = HEADERS:unpack(received, at)
    local packet = received:sub(at, at + math.max(size, UDP_HEADERS_SIZE) - 1)
    if #packet < size then
      break
    elseif protocol == TCP then
      self:start_connection(packet, address, port)
    else
      self:answer_query(packet)
    end
    at = at + #packet
  end
  return received:sub(at)
end

---Its connections use its tunnel, which must outlast them.
function Router:__close()
  concurrent.shielded(function()
    while next(self.connecting) do
      concurrent.sleep(0.002)
    end
  end)
end

---Runs until the sandbox ends.
---@param network sbx.Network
function Router.serve(network)
  local tunnel <close> = must(core.router(network.handle))
  local fields = { network = network, tunnel = tunnel, names = {}, positions = {}, connecting = {} }
  local router <close>, rest = setmetatable(fields, Router), ""
  repeat
    local chunk = must(tunnel:read(math.huge))
    rest = router:take_packets(rest .. (chunk or ""))
  until not chunk
end

return Router
