-- A connection that the host has made for a program in a sandbox, and the carrying of its bytes.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local http = require "sbx.sandbox.network.http"
local tables = require "sbx.util.tables"

local must = errors.must

---@class sbx.Link
---@field private stream sbx.core.Stream
---@field private host string
---@field private port integer
---@field private proxy? sbx.HostProxy that the stream leads to, if it takes only plain requests
---@field private network sbx.Network
---@field private destination? sbx.Destination nil for a neighbour, which is always allowed
---@field private allowed_by? sbx.Policy
---@field private moved_at number when it last carried anything
local Link = {}
Link.__index = Link

---A connection that one side has closed may never be closed by the other. After this much silence
---it gives way, if others are waiting.
local SECONDS_HALF_OPEN = 1

---@param network sbx.Network
---@param stream sbx.core.Stream
---@param far_end table its `host`, `port`, `proxy` and `destination`
---@return sbx.Link
function Link.new(network, stream, far_end)
  local link = tables.merge(far_end, { network = network, stream = stream, moved_at = core.now() })
  return setmetatable(link, Link)
end

---@private
function Link:check_allowed()
  local policy = self.network.policy
  if self.destination and self.allowed_by ~= policy then
    local allowed, why = policy:allows(self.destination)
    self.allowed_by = must(allowed, why, "network") and policy
  end
end

---A side that no longer reads may still have an answer on its way, so that ends one direction only.
---@private
---@param from sbx.core.Stream
---@param to sbx.core.Stream
---@param first string what has been read already
---@param most number bytes, after which `to` is left open
function Link:pump(from, to, first, most)
  local chunk = first ---@type string|false
  while chunk do
    self:check_allowed()
    if #chunk >= most then
      to:write(chunk:sub(1, most --[[@as integer]]), math.huge)
      return
    elseif not to:write(chunk, math.huge) then
      return
    end
    self.moved_at = core.now()
    most, chunk = most - #chunk, must(from:read(math.huge))
  end
  to:finish()
end

---Runs the two directions until both have ended. Any other ending resets both sides.
---@private
---@param program sbx.core.Stream
---@param outward fun()
---@param inward fun()
function Link:carry(program, outward, inward)
  local ended = 0
  local _ <close> = concurrent.defer(function()
    if ended < 2 then
      program:reset()
      self.stream:reset()
    end
  end)
  local function direction(run)
    return function()
      run()
      ended = ended + 1
      while
        ended < 2 and (self.network:has_room() or core.now() - self.moved_at < SECONDS_HALF_OPEN)
      do
        concurrent.sleep(SECONDS_HALF_OPEN)
      end
    end
  end
  concurrent.race { direction(outward), direction(inward) }
end

---Sends on one request, and carries its response back.
---@param program sbx.core.Stream
---@param request sbx.PlainRequest
function Link:forward(program, request)
  if not request.target:find "^/" then
    return http.refuse(program, "400 Bad Request", "The request's target is not a path.")
  end
  local authority = self.port == 80 and self.host or ("%s:%d"):format(self.host, self.port)
  local head = http.head(request, authority, self.proxy)
  self:carry(program, function()
    self:pump(program, self.stream, head .. request.rest, #head + (request.length or 0))
    repeat
    until not must(program:read(math.huge))
  end, function()
    self:pump(self.stream, program, "", math.huge)
  end)
end

---Carries bytes both ways until both sides are done.
---@param program sbx.core.Stream
---@param received? string what has been read from it already
function Link:relay(program, received)
  if self.proxy then
    local request = http.read_request(program, received)
    return request and self:forward(program, request)
  end
  self:carry(program, function()
    self:pump(program, self.stream, received or "", math.huge)
  end, function()
    self:pump(self.stream, program, "", math.huge)
  end)
end

function Link:__close()
  local _ <close> = self.stream
end

return Link
