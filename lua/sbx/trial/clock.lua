-- The agent's clock, which runs only while the agent works.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"

---@class sbx.Clock
---@field private limit number
---@field private now fun(): number
---@field private banked number
---@field private started? number
---@field private drive integer it runs while this is above zero
local Clock = {}
Clock.__index = Clock

---@param limit number seconds
---@param skips_busy_host? boolean whether it stands still while the host is too busy for events
---@return sbx.Clock
function Clock.new(limit, skips_busy_host)
  local now = skips_busy_host and core.attentive_now or core.now
  return setmetatable({ limit = limit, now = now, banked = 0, drive = 0 }, Clock)
end

---@private
---@param change integer
---@return table undo for a `<close>` variable
function Clock:push(change)
  local function add(amount)
    self.banked, self.drive = self:used(), self.drive + amount
    self.started = self.drive > 0 and self.now() or nil
  end
  add(change)
  return concurrent.defer(function()
    add(-change)
  end)
end

---Runs until the `<close>` variable that holds the result goes out of scope.
---@return table
function Clock:start()
  return self:push(1)
end

---Stands still for as long.
---@return table
function Clock:hold()
  return self:push(-1)
end

---Leaves at most this much, for a `<close>` variable. What an agent takes beyond that, as it is being
---stopped, is not taken from the time that follows.
---@param seconds number
---@return table
function Clock:narrow(seconds)
  local whole = self.limit
  self.limit = math.min(whole, self:used() + seconds)
  return concurrent.defer(function()
    self.limit = whole + math.max(-self:remaining(), 0)
  end)
end

---@return number
function Clock:used()
  return self.banked + (self.started and self.now() - self.started or 0)
end

---@return number
function Clock:remaining()
  return self.limit - self:used()
end

---Sets it back to an earlier reading.
---@param used number
function Clock:rewind(used)
  self.banked = self.banked - math.max(self:used() - used, 0)
end

return Clock
