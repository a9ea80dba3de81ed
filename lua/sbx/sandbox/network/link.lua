-- A connection that the host has made for a program in a sandbox, and the carrying of its bytes.
local concurrent = require "sbx.util.concurrent"
local errors = require "sbx.util.errors"
local http = require "sbx.sandbox.network.http"

local must = errors.must

---@class sbx.Link
---@field private stream sbx.core.Stream
---@field private authority string the host, and the port unless it is 80
---@field private proxy? sbx.HostProxy that the stream leads to, if it takes only plain requests
---@field private is_allowed? fun(): boolean? by the policy as it now stands
local Link = {}
Link.__index = Link

---@param stream sbx.core.Stream
---@param host string
---@param port integer
---@param proxy? sbx.HostProxy
---@param is_allowed? fun(): boolean? nil for a neighbour, which always is
---@return sbx.Link
function Link.new(stream, host, port, proxy, is_allowed)
  return setmetatable({
    stream = stream,
    authority = port == 80 and host or ("%s:%d"):format(host, port),
    proxy = proxy and proxy.origin and proxy,
    is_allowed = is_allowed,
  }, Link)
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
    if self.is_allowed and not self.is_allowed() then
      must(nil, "the allow-list has changed", "network")
    elseif #chunk >= most then
      to:write(chunk:sub(1, most --[[@as integer]]), math.huge)
      return
    elseif not to:write(chunk, math.huge) then
      return
    end
    most, chunk = most - #chunk, must(from:read(math.huge))
  end
  to:finish()
end

---Sends on one request, and carries its response back.
---@param program sbx.core.Stream
---@param request sbx.PlainRequest
function Link:forward(program, request)
  if not request.target:find "^/" then
    return http.refuse(program, "400 Bad Request", "The request's target is not a path.")
  end
  local head = http.head(request, self.authority, self.proxy)
  concurrent.race {
    function()
      self:pump(program, self.stream, head .. request.rest, #head + (request.length or 0))
      repeat
      until not must(program:read(math.huge))
      concurrent.sleep "10m" -- It may have closed only its own half.
    end,
    function()
      self:pump(self.stream, program, "", math.huge)
    end,
  }
end

---Carries bytes both ways until both sides are done.
---@param program sbx.core.Stream
---@param received? string what has been read from it already
function Link:relay(program, received)
  if self.proxy then
    local request = http.read_request(program, received)
    return request and self:forward(program, request)
  end
  concurrent.together {
    function()
      self:pump(program, self.stream, received or "", math.huge)
    end,
    function()
      self:pump(self.stream, program, "", math.huge)
    end,
  }
end

function Link:__close()
  local _ <close> = self.stream
end

return Link
