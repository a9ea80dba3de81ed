-- Whether a disk has room for what a run writes there.
local core = require "sbx.core"
local limits = require "sbx.sandbox.limits"
local units = require "sbx.util.units"

local disk = {}

local NEARLY_FULL = 64 << 20

---What one sandbox may write, unless it is told otherwise.
disk.FOR_A_SANDBOX = limits.resolve({}).disk --[[@as integer]]

---@param place { path: string, holds: string, wanted: integer, mend: string }
---@param free integer
---@return sbx.Finding
local function judge(place, free)
  local fact = ("%s free at %s, for %s"):format(units.show_size(free), place.path, place.holds)
  if free >= place.wanted then
    return { level = "ok", subject = "disk", fact = fact }
  end
  return {
    level = free < NEARLY_FULL and "FAIL" or "warn",
    subject = "disk",
    fact = ("only %s; %s is wanted"):format(fact, units.show_size(place.wanted)),
    mend = "make room, or " .. place.mend,
  }
end

---@param place { path: string, holds: string, wanted: integer, mend: string }
---@return sbx.Finding
function disk.examine(place)
  local free, problem = core.free_space(place.path)
  return free and judge(place, free)
    or {
      level = "note",
      subject = "disk",
      fact = ("the room for %s cannot be seen from here: %s"):format(place.holds, problem),
      mend = "run df on the machine that has that folder",
    }
end

return disk
