-- Shows a run as it goes: a line for each finished trial, and on a terminal a live status.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

---@class sbx.Progress
---@field private setup sbx.Setup
---@field private summary sbx.Summary
---@field private total integer
---@field private done integer
---@field private done_before integer when this process took the run up
---@field private running integer
---@field private started number
---@field private last_finish number
---@field private changed sbx.core.Condition
---@field private told table<string, true> errors that have been shown in full
local Progress = {}
Progress.__index = Progress

local ERROR_SHOWN = 8000

---@param setup sbx.Setup
---@param summary sbx.Summary
---@param to_do integer
---@return sbx.Progress
function Progress.new(setup, summary, to_do)
  local total = summary:count "planned"
  return setmetatable({
    setup = setup,
    summary = summary,
    total = total,
    done = total - to_do,
    done_before = total - to_do,
    running = 0,
    started = core.now(),
    changed = core.condition(),
    told = {},
  }, Progress)
end

function Progress:begin_trial()
  self.running = self.running + 1
  self.changed:signal()
end

---@private
---@param result sbx.TrialResult
---@return string
function Progress:describe(result)
  local words = { text.line(result.task, 80) }
  if #self.setup.models.names > 1 then
    table.insert(words, text.line(tostring(result.model), 60))
  end
  if self.setup.spec.attempts > 1 then
    table.insert(words, "#" .. result.attempt)
  end
  table.insert(words, units.show_duration(result.seconds.total))
  if result.outcome == "fail" and result.score ~= 0 then
    table.insert(words, ("score %.3g"):format(result.score))
  end
  if result.reason ~= json.null then
    table.insert(words, text.line(tostring(result.reason), 60))
  end
  return table.concat(words, "  ")
end

---@private
---@param word string
---@param result sbx.TrialResult
function Progress:tell(word, result)
  local count = ("%" .. #tostring(self.total) .. "d/%d"):format(self.done, self.total)
  log.line("[%s] %-7s %s", count, word, self:describe(result))
  if result.error and not self.told[result.error.message] then
    self.told[result.error.message] = true
    log.line("    %s", (text.clip(result.error.message, ERROR_SHOWN):gsub("\n", "\n    ")))
  end
end

---@param result sbx.TrialResult of the try that failed
function Progress:retry_trial(result)
  self:tell("retry", result)
end

---@param result sbx.TrialResult
function Progress:end_trial(result)
  self.running, self.done, self.last_finish = self.running - 1, self.done + 1, core.now()
  self:tell(result.outcome, result)
  self.changed:signal()
end

---@private
---@return string
function Progress:status()
  local left = "time left unknown"
  if self.done > self.done_before then
    local pace = (self.last_finish - self.started) / (self.done - self.done_before)
    local expected_end = self.last_finish + pace * (self.total - self.done)
    left = ("about %s left"):format(
      units.show_duration(math.max(expected_end - core.now(), 1) // 1)
    )
  end
  local passed, failures =
    self.summary:count "pass", text.count(self.summary:count "error", "error")
  return ("%d/%d done, %d running, %d passed, %s, %s"):format(
    self.done,
    self.total,
    self.running,
    passed,
    failures,
    left
  )
end

---Keeps the status fresh until the last trial is done. It runs as a task beside the trials.
function Progress:display()
  local _ <close> = concurrent.defer(function()
    log.status ""
  end)
  while self.done < self.total and log.terminal_width() do
    log.status(self:status())
    errors.must(self.changed:wait(1))
  end
end

return Progress
