-- One sandbox's way out through the host: to its neighbours, and to what its policy allows.
local Link = require "sbx.sandbox.network.link"
local Policy = require "sbx.sandbox.network.policy"
local addresses = require "sbx.sandbox.network.address"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local host_proxy = require "sbx.sandbox.network.host_proxy"
local text = require "sbx.util.text"

local must = errors.must

---Hears once of each host, or host and port. One that was allowed could not be reached.
---@alias sbx.RefusalListener fun(target: string, why: string, was_allowed: boolean?)

---A sandbox and its services.
---@class sbx.Neighbourhood
---@field members table<string, sbx.core.Sandbox> by name
---@field background sbx.Background
---@field connections integer that are open, or being made

---@class sbx.Network
---@field name string the sandbox's, among its neighbours
---@field handle sbx.core.Sandbox
---@field neighbourhood sbx.Neighbourhood
---@field policy sbx.Policy
---@field private on_refusal? sbx.RefusalListener
---@field private told table<string, true>
---@field private told_count integer
local Network = {}
Network.__index = Network

local MOST_CONNECTIONS = 256
local MOST_TOLD = 1000

---@param name string
---@param neighbourhood sbx.Neighbourhood
---@param policy sbx.Policy
---@param on_refusal? sbx.RefusalListener
---@return sbx.Network
function Network.new(name, neighbourhood, policy, on_refusal)
  return setmetatable({
    name = name,
    handle = neighbourhood.members[name],
    neighbourhood = neighbourhood,
    policy = policy,
    on_refusal = on_refusal,
    told = {},
    told_count = 0,
  }, Network)
end

---@param target string
---@param why string
---@param was_allowed? boolean
function Network:note_refusal(target, why, was_allowed)
  target = text.line(target, 260)
  if self.on_refusal and not self.told[target] and self.told_count < MOST_TOLD then
    self.told[target], self.told_count = true, self.told_count + 1
    self.on_refusal(target, text.line(text.without_passwords(why), 200), was_allowed)
  end
end

---@return boolean
function Network:has_room()
  return self.neighbourhood.connections < MOST_CONNECTIONS
end

---Serves one connection in the background.
---@param serve fun()
function Network:start_connection(serve)
  local neighbourhood = self.neighbourhood
  neighbourhood.connections = neighbourhood.connections + 1
  neighbourhood.background:start(serve, function()
    neighbourhood.connections = neighbourhood.connections - 1
  end)
end

---@param failure sbx.Error
---@return boolean
local function of_connecting(failure)
  return failure.code == "network" or failure.code == "invalid"
end

---@param host string
---@param port integer
---@param proxy? sbx.HostProxy
---@return sbx.Destination[] in the order to try them
local function look_up(host, port, proxy)
  local address = host == Policy.HOST and Policy.LOOPBACK or addresses.parse(host)
  if address then
    return { { address = address, port = port } }
  end
  local found, message, code, blame = core.resolve(host)
  if code == "network" and proxy then
    return { { name = host, port = port } } -- Only the proxy may know the name.
  end
  local destinations = {}
  for position, written in ipairs(must(found, message, code, blame)) do
    address = assert(addresses.parse(written:match "[^%%]*"))
    destinations[position] = { name = host, address = address, port = port }
  end
  return destinations
end

---Without a proxy it goes to the very address that was judged, so a second answer changes nothing.
---@param destination sbx.Destination
---@param proxy? sbx.HostProxy
---@return sbx.core.Stream
local function dial(destination, proxy)
  if proxy and proxy.origin then
    local stream, message, code = core.connect(proxy.origin, "")
    if code == "network" then
      message, code = "its proxy does not work: " .. message, "system"
    end
    return must(stream, message, code)
  end
  local host = proxy and destination.name or addresses.show(assert(destination.address))
  return must(
    core.connect(("http://%s:%d"):format(host, destination.port), proxy and proxy.url or "")
  )
end

---@private
---@param host string
---@param port integer
---@return sbx.Link? link
---@return string? why there is none
---@return boolean? was_allowed
function Network:connect_outside(host, port)
  if not addresses.parse(host) and not self.policy:allows_name(host, port) then
    return nil, Policy.NOT_LISTED, false
  end
  local proxy = host ~= Policy.HOST and host_proxy.find(host, port) or nil
  local destinations, failure = errors.returning(of_connecting, function()
    return look_up(host, port, proxy)
  end)
  local refusal, stream
  for _, destination in ipairs(destinations or {}) do
    local allowed, why = self.policy:allows(destination)
    if not allowed then
      refusal = why
    elseif not (proxy and failure) then -- A proxy chooses the address, so one try is enough.
      stream, failure = errors.returning(of_connecting, function()
        return dial(destination, proxy)
      end)
    end
    if stream then
      local plain_proxy = proxy and proxy.origin and proxy
      local far_end = { host = host, port = port, proxy = plain_proxy, destination = destination }
      return Link.new(self, stream, far_end), nil
    end
  end
  return nil, failure or refusal, failure ~= nil
end

---@param host string a name in lower case, or an address
---@param port integer
---@return sbx.Link? link for a `<close>` variable
---@return string? why there is none
function Network:connect(host, port)
  local neighbour = self.neighbourhood.members[host]
  if neighbour then
    local stream, why = core.connect_inside(neighbour, port)
    return stream and Link.new(self, stream, { host = host, port = port }), why
  end
  local link, why, was_allowed = self:connect_outside(host, port)
  if why then
    self:note_refusal(("%s:%d"):format(host, port), why, was_allowed)
  end
  return link, why
end

return Network
