-- The status of each test in a log, and what the official rules make of it.

---@class swe.Statuses
---@field by_name table<string, string>
---@field names string[] in the order in which they came
---@field overturned table<string, true> those that had failed, and then got another status
---@field private settled table<string, true>
local Statuses = {}
Statuses.__index = Statuses

local PASSING = { PASSED = true, XFAIL = true }
local FAILING = { FAILED = true, ERROR = true }

---@return swe.Statuses
function Statuses.new()
  return setmetatable({ by_name = {}, names = {}, overturned = {}, settled = {} }, Statuses)
end

---Replaces any earlier status.
---@param name? string nil for a line that names no test
---@param status? string
function Statuses:set(name, status)
  if not name or self.settled[name] then
    return
  end
  local earlier = self.by_name[name]
  if not earlier then
    table.insert(self.names, name)
  elseif FAILING[earlier] and not FAILING[status] then
    self.overturned[name] = true
  end
  self.by_name[name] = status
end

---Sets a status that no later line changes.
---@param name string
---@param status string
function Statuses:settle(name, status)
  self:set(name, status)
  self.settled[name] = true
end

---@return boolean
function Statuses:has_failure()
  for _, status in pairs(self.by_name) do
    if FAILING[status] then
      return true
    end
  end
  return false
end

---A listed name that was cut short inside its brackets stands for those that start with it,
---provided that they all pass or none does.
---@param name string
---@return string? status
function Statuses:of(name)
  local status = self.by_name[name]
  if status or select(2, name:gsub("%[", "")) <= select(2, name:gsub("%]", "")) then
    return status
  end
  for _, whole in ipairs(self.names) do
    if whole:sub(1, #name) == name then
      status = status or self.by_name[whole]
      if PASSING[status] ~= PASSING[self.by_name[whole]] then
        return nil
      end
    end
  end
  return status
end

---The listed tests that count against a patch. A status that the rules do not know never does.
---@param names string[]
---@param may_skip boolean
---@return string[]
function Statuses:failures(names, may_skip)
  local failures = {}
  for _, name in ipairs(names) do
    local status = self:of(name)
    if not status or FAILING[status] or status == "SKIPPED" and not may_skip then
      table.insert(failures, name)
    end
  end
  return failures
end

return Statuses
