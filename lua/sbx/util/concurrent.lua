-- Doing several things at once. Tasks take turns on one thread, and switch only where they wait.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local concurrent = {}

---Runs the functions side by side. The first to raise cancels the rest, and its error goes on.
---@param functions function[]
function concurrent.together(functions)
  errors.must(core.together(functions))
end

---Every race cancels its losers, and their tracebacks would be costly and never read.
---@param raised any
---@return sbx.Error
local function traced_unless_cancelled(raised)
  if errors.is(raised, "cancelled") then
    return raised
  end
  return errors.traced(raised)
end

---Runs the functions side by side until one of them returns or raises, and cancels the rest.
---@param functions function[]
function concurrent.race(functions)
  local finished, runners = {}, {}
  for position, run in ipairs(functions) do
    runners[position] = function()
      local ok, failure = xpcall(run, traced_unless_cancelled)
      error(ok and finished or failure)
    end
  end
  local _, outcome = pcall(concurrent.together, runners)
  if outcome ~= finished then
    error(outcome, 0)
  end
end

---Calls `action` on every item, at most `width` at a time, and returns the results in order.
---@generic T, R
---@param items T[]
---@param width integer
---@param action fun(item: T, position: integer): R?
---@return R[]
function concurrent.parallel(items, width, action)
  validate.value(items, validate.table, "sbx.parallel: the list")
  width = validate.value(width, validate.integer(1), "sbx.parallel: the number at once")
  validate.value(action, validate.callback, "sbx.parallel: the action")

  local results, taken, stopped = {}, 0, false
  local function work()
    while taken < #items and not stopped do
      taken = taken + 1
      local position = taken
      local ok, result = pcall(action, items[position], position)
      if not ok then
        stopped = true
        error(result, 0)
      end
      results[position] = result
    end
  end
  local workers = {}
  for i = 1, math.min(width, #items) do
    workers[i] = work
  end
  concurrent.together(workers)
  return results
end

---Calls `action`, whose waits go on after Ctrl-C or a cancellation. It is for cleaning up.
---@generic T
---@param action fun(): T?
---@return T, ...
function concurrent.shielded(action)
  return core.shielded(action)
end

---@param seconds number|string 0 gives the other tasks a turn
function concurrent.sleep(seconds)
  seconds = seconds == 0 and 0 or validate.value(seconds, validate.duration, "sbx.sleep: the time")
  errors.must(core.sleep(seconds))
end

---Lets one task at a time through: `local _ <close> = mutex:hold()`.
---@class sbx.Mutex
---@field private held boolean
---@field private released sbx.core.Condition
local Mutex = {}
Mutex.__index = Mutex

---@return sbx.Mutex
function Mutex:hold()
  while self.held do
    errors.must(self.released:wait())
  end
  self.held = true
  return self
end

function Mutex:__close()
  self.held = false
  self.released:signal()
end

---@return sbx.Mutex
function concurrent.mutex()
  return setmetatable({ held = false, released = core.condition() }, Mutex)
end

---For `local _ <close> = defer(action)`.
---@param action fun()
---@return table
function concurrent.defer(action)
  return setmetatable({}, {
    __close = function()
      action()
    end,
  })
end

return concurrent
