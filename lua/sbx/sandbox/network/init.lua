-- One sandbox's way out through the host: to its neighbours, and to what its policy allows.
local Link = require "sbx.sandbox.network.link"
local Policy = require "sbx.sandbox.network.policy"
local addresses = require "sbx.sandbox.network.address"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local host_proxy = require "sbx.sandbox.network.host_proxy"
local text = require "sbx.util.text"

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
---@field private on_refusal? fun(target: string, why: string)
---@field private told table<string, true>
---@field private told_count integer
local Network = {}
Network.__index = Network

local MOST_CONNECTIONS = 256
local MOST_TOLD = 1000

---@param name string
---@param neighbourhood sbx.Neighbourhood
---@param policy sbx.Policy
---@param on_refusal? fun(target: string, why: string)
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
function Network:note_refusal(target, why)
  target = text.line(target, 260)
  if self.on_refusal and not self.told[target] and self.told_count < MOST_TOLD then
    self.told[target], self.told_count = true, self.told_count + 1
    self.on_refusal(target, text.line(text.without_passwords(why), 200))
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

---Where a host may lead. Only a proxy may know the name, and it then has no address.
---@param host string
---@param proxy? sbx.HostProxy
---@return string? name
---@return { address?: string }[]
local function look_up(host, proxy)
  local address = host == Policy.HOST and Policy.LOOPBACK or addresses.parse(host)
  if address then
    return nil, { { address = address } }
  end
  local found, message, code, blame = core.resolve(host)
  if code == "network" and proxy then
    return host, { {} }
  end
  local places = {}
  for position, written in ipairs(errors.must(found, message, code, blame)) do
    places[position] = { address = addresses.parse(written:match "[^%%]*") }
  end
  return host, places
end

---Without a proxy it goes to the very address that was judged, so a second answer changes nothing.
---@param host string
---@param address? string
---@param port integer
---@param proxy? sbx.HostProxy
---@return sbx.core.Stream
local function dial(host, address, port, proxy)
  if not proxy then
    return errors.must(core.connect(("http://%s:%d"):format(addresses.show(address), port), ""))
  elseif proxy.origin then
    return errors.must(core.connect(proxy.origin, ""))
  end
  return errors.must(core.connect(("http://%s:%d"):format(host, port), proxy.url))
end

---@private
---@param name? string
---@param address? string
---@param port integer
---@return true?, string? why not
function Network:judge(name, address, port)
  local allowed, why = true, nil
  if name then
    allowed, why = self.policy:allows_name(name, port)
  end
  if allowed and address then
    return self.policy:allows(name, address, port)
  end
  return allowed, why
end

---@private
---@param name? string
---@param address? string
---@param port integer
---@return fun(): boolean? is_allowed which judges anew only when the policy has changed
function Network:permit(name, address, port)
  local judged_by, allowed
  return function()
    if judged_by ~= self.policy then
      judged_by, allowed = self.policy, self:judge(name, address, port)
    end
    return allowed
  end
end

---@private
---@param host string
---@param port integer
---@param authority string
---@return sbx.Link
function Network:connect_outside(host, port, authority)
  local _, why = self:judge(not addresses.parse(host) and host or nil, nil, port)
  if why then
    errors.must(nil, why, "network")
  end
  local proxy = host ~= Policy.HOST and host_proxy.find(host, port) or nil
  local name, places = look_up(host, proxy)
  for _, place in ipairs(places) do
    local address, allowed, stream = place.address, nil, nil
    allowed, why = self:judge(name, address, port)
    if allowed then
      stream, why = errors.returning(of_connecting, function()
        return dial(host, address, port, proxy)
      end)
    end
    if stream then
      return Link.new {
        stream = stream,
        authority = authority,
        proxy = proxy and proxy.origin and proxy,
        is_allowed = self:permit(name, address, port),
      }
    elseif proxy and allowed then
      break -- The proxy chooses the address, so a second try would be the same.
    end
  end
  return errors.must(nil, why, "network")
end

---@param host string a name in lower case, or an address
---@param port integer
---@return sbx.Link? link for a `<close>` variable
---@return string? why there is none
function Network:connect(host, port)
  local neighbour, authority = self.neighbourhood.members[host], ("%s:%d"):format(host, port)
  if neighbour then
    local stream, why = core.connect_inside(neighbour, port)
    local function is_allowed()
      return true
    end
    return stream and Link.new { stream = stream, authority = authority, is_allowed = is_allowed },
      why
  end
  local link, why = errors.returning(of_connecting, function()
    return self:connect_outside(host, port, port == 80 and host or authority)
  end)
  if why then
    self:note_refusal(authority, why)
  end
  return link, why
end

return Network
