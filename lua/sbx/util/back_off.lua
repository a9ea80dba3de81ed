-- The one wait that all of a run's trials share, so that a struggling provider is left alone.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"

---@class sbx.BackOff
---@field private ends number
---@field private cause? sbx.ModelFailure
local BackOff = {}
BackOff.__index = BackOff

local LONGEST_WAIT = 60
local LONGEST_RETRY_AFTER = 600

---@return sbx.BackOff
function BackOff.new()
  return setmetatable({ ends = 0 }, BackOff)
end

---@param header? string seconds, or an HTTP date
---@return number?
function BackOff.seconds_to_wait(header)
  header = header or ""
  local day, month, year, hour, min, sec = header:match("(%d+) (%a+) (%d+) (%d+):(%d+):(%d+)")
  local at = month and ("JanFebMarAprMayJunJulAugSepOctNovDec"):find(month, 1, true)
  if not at then
    return tonumber(header)
  end
  -- os.time reads both dates as local ones, so the zone cancels out.
  local date = {
    year = year,
    month = at // 3 + 1,
    day = day,
    hour = hour,
    min = min,
    sec = sec,
    isdst = false,
  }
  local known, time = pcall(os.time, date)
  return known and time - os.time(os.date("!*t") --[[@as osdateparam]]) or nil
end

---@param failures integer in a row
---@param cause sbx.ModelFailure
---@return number seconds until it ends
function BackOff:extend(failures, cause)
  self.cause = cause
  local asked = BackOff.seconds_to_wait(cause.retry_after)
  local wait = asked and math.min(asked, LONGEST_RETRY_AFTER)
    or math.min(2 ^ (failures - 1), LONGEST_WAIT) * (0.75 + math.random() / 2)
  self.ends = math.max(self.ends, core.now() + math.max(wait, 0))
  return math.max(self.ends - core.now(), 0)
end

---@return sbx.ModelFailure? cause of the wait that is on, if one is
function BackOff:pending()
  return core.now() < self.ends and self.cause or nil
end

---@param clock sbx.Clock stands still meanwhile
function BackOff:wait(clock)
  local _ <close> = clock:hold()
  while core.now() < self.ends do
    concurrent.sleep(math.max(self.ends - core.now(), 0))
  end
end

return BackOff
