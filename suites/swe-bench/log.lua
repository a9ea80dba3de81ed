-- The output of an instance's script, judged by the official rules. It is read a line at a time
-- and not kept, since it may be very long.
local Statuses = require "swe-bench.statuses"
local parsers = require "swe-bench.parsers"

---@class swe.Log
---@field exit_code? integer the tests'
---@field is_forged? boolean a marker came again, and so not from the script
---@field git_failed table<string, true> by subcommand, in putting the hidden tests in place
---@field private place "before"|"within"|"after" the tests' own output
---@field private count integer of lines
---@field private markers table<string, integer> the line that first had each
---@field private subcommand? string of git, if that is what the script last began
---@field private tests swe.Statuses from the tests' own output
---@field private whole swe.Statuses from all lines, for when that has none
---@field private read_tests fun(line: string)
---@field private read_whole fun(line: string)
local Log = {}
Log.__index = Log

Log.START = ">>>>> Start Test Output"
Log.END = ">>>>> End Test Output"
Log.EXIT_CODE = ">>>>> Test Exit Code:"

local TROUBLES = {
  ">>>>> Patch Apply Failed",
  ">>>>> Reset Failed",
  ">>>>> Tests Errored",
  ">>>>> Tests Timed Out",
}
local MARKERS = { Log.START, Log.END, Log.EXIT_CODE, table.unpack(TROUBLES) }

---@param parser string a row's `log_parser`
---@return swe.Log
function Log.new(parser)
  local log = { place = "before", count = 0, markers = {}, git_failed = {} }
  log.tests, log.whole = Statuses.new(), Statuses.new()
  log.read_tests, log.read_whole = parsers[parser](log.tests), parsers[parser](log.whole)
  return setmetatable(log, Log)
end

---@private
---@param line string
function Log:note_markers(line)
  for _, marker in ipairs(MARKERS) do
    if line:find(marker, 1, true) then
      self.markers[marker] = self.markers[marker] or self.count
      -- What the script echoes comes on two lines, the first being bash's trace.
      self.is_forged = self.is_forged or self.count > self.markers[marker] + 1
    end
  end
  self.exit_code = self.exit_code or tonumber(line:match(Log.EXIT_CODE .. "%s*(%-?%d+)") or "")
end

---The tests' own output goes from the first start marker to the next marker of either kind.
---@private
---@param line string
function Log:read_around_markers(line)
  local _, start = line:find(Log.START, 1, true)
  if start and self.place == "before" then
    self.place, line = "within", line:sub(start + 1)
  end
  if self.place == "within" then
    for _, marker in ipairs { Log.START, Log.END } do
      local stop = line:find(marker, 1, true)
      if stop then
        self.place, line = "after", line:sub(1, stop - 1)
      end
    end
    self.read_tests(line)
  end
end

---@private
---@param line string
function Log:note_git(line)
  if line:find "^%+ " then
    self.subcommand = line:match "^%+ git (%a+) "
  elseif self.subcommand and (line:find "^error: " or line:find "^fatal: ") then
    self.git_failed[self.subcommand] = true
  end
end

---@private
---@param line string
function Log:read(line)
  self.count = self.count + 1
  if not self.tests.names[1] then
    self.read_whole(line)
  end
  if line:find(">>>>> ", 1, true) then
    self:note_markers(line)
    self:read_around_markers(line)
  elseif self.place == "within" then
    self.read_tests(line)
  elseif self.place == "before" then
    self:note_git(line)
  end
end

---@param line string without its line feed
function Log:add(line)
  if not line:find("\r", 1, true) then
    return self:read(line)
  end
  -- To Python, a carriage return ends a line too.
  for part in line:gsub("\r?$", "\r", 1):gmatch "([^\r]*)\r" do
    self:read(part)
  end
end

---@return swe.Statuses
function Log:statuses()
  return self.tests.names[1] and self.tests or self.whole
end

---Why the log says nothing of the tests, if so.
---@return string?
function Log:defect()
  local statuses = self:statuses()
  for _, marker in ipairs(TROUBLES) do
    if self.markers[marker] then
      return "tests_not_run"
    end
  end
  if not (self.markers[Log.START] and self.markers[Log.END] and statuses.names[1]) then
    return "tests_not_run"
  elseif (self.exit_code or 0) ~= 0 and not statuses:has_failure() then
    return "unexplained_exit_code"
  end
end

---@param task swe.Task
---@return string? reason nil if the instance is resolved
---@return { FAIL_TO_PASS: string[], PASS_TO_PASS: string[] }? failures
function Log:judge(task)
  local defect, statuses = self:defect(), self:statuses()
  if defect then
    return defect
  end
  local failures = {
    FAIL_TO_PASS = statuses:failures(task.FAIL_TO_PASS, false),
    PASS_TO_PASS = statuses:failures(task.PASS_TO_PASS, true),
  }
  if failures.FAIL_TO_PASS[1] then
    return "fail_to_pass_failed", failures
  elseif failures.PASS_TO_PASS[1] then
    return "pass_to_pass_failed", failures
  end
  return nil, failures
end

return Log
