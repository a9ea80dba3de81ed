-- All that a report says of some runs, before it is put into any format.
local comparison = require "sbx.report.comparison"
local figures = require "sbx.report.figures"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local sandboxes = require "sbx.report.sandboxes"
local scoreboard = require "sbx.results.table"
local settings = require "sbx.report.settings"
local subjects = require "sbx.report.subjects"
local text = require "sbx.util.text"
local trials = require "sbx.report.trials"

local reports = {}

---@class sbx.Report
---@field title string
---@field subjects sbx.Subject[]
---@field rows sbx.ReportRow[] one for each subject
---@field comparisons sbx.Comparison[]
---@field trials sbx.FlatTrial[]
---@field warnings string[]

---@class sbx.ReportOptions: sbx.Narrowing
---@field baseline? string
---@field trials? boolean list every trial
---@field full? boolean shorten nothing
---@field max_size integer of a page, in bytes

local WARNINGS_BY_COUNT = {
  { "error", "%s ended in an error, which the score leaves out" },
  { "unfinished", "no result yet for %s" },
  { "unmetered", "%s not metered, so tokens and cost may be more than is shown" },
  { "flagged", "%s flagged for a person to read" },
  { "hit_memory_limit", "%s hit the memory limit and did not pass" },
  { "hit_pids_limit", "%s hit the pids limit and did not pass" },
}

local VALUE_SHOWN = 40

---@param subject sbx.Subject
---@return string?
local function shards_warning(subject)
  local _, count = subjects.shard_of(subject.runs[1])
  if count and #subject.runs < count then
    return ("this is only %d of %s shards"):format(#subject.runs, count)
  end
end

---@param subject sbx.Subject
---@return string?
local function limits_warning(subject)
  local names = {}
  for _, run in ipairs(subject.runs) do
    for _, record in ipairs { run.record, settings.last_regrading(run.record) } do
      for _, name in ipairs(json.get("table", record, "unenforced_limits") or {}) do
        names[tostring(name)] = true
      end
    end
  end
  return next(names)
    and "these limits were not enforced: " .. table.concat(text.sorted_keys(names), ", ")
end

---Scores under other limits than a benchmark's own cannot be compared with published ones.
---@param subject sbx.Subject
---@return string?
local function overriding_warning(subject)
  local names = {}
  for _, run in ipairs(subject.runs) do
    for name, origin in pairs(run.record.task_limits and run.record.limit_origins or {}) do
      if limits.is_users(origin) then
        names[name] = true
      end
    end
  end
  for _, slot in ipairs(subject.slots) do
    for _, name in ipairs(json.get("table", slot.result, "details", "overridden") or {}) do
      names[tostring(name)] = true
    end
  end
  return next(names)
    and "these limits were yours, not the tasks' own: "
      .. table.concat(text.sorted_keys(names), ", ")
end

---@param subject sbx.Subject
---@return string?
local function regrading_warning(subject)
  local regraded = 0
  for _, slot in ipairs(subject.slots) do
    regraded = regraded + (json.get("table", slot.result, "regraded") and 1 or 0)
  end
  local message = "%d of %s graded again after the run"
  return regraded > 0 and message:format(regraded, text.count(#subject.slots, "trial")) or nil
end

---@param spending sbx.Spending
---@param purpose string
---@return string?
local function spending_warning(spending, purpose)
  local tokens = spending.tokens.input + spending.tokens.output
  if tokens > 0 or spending.cost then
    local cost = spending.cost and " and " .. scoreboard.dollars(spending.cost) or ""
    return ("%s tokens%s more went on %s"):format(tokens, cost, purpose)
  end
end

---@param subject sbx.Subject
---@param row sbx.ReportRow
---@return string[]
local function warnings_of_subject(subject, row)
  local found = {}
  local function add(warning)
    if warning then
      table.insert(found, ("%s: %s."):format(subject.name, warning))
    end
  end
  local scored = scoreboard.without_model(subject.record)
  add(scored and "this scores " .. scored)
  add(shards_warning(subject))
  for _, run in ipairs(subject.runs) do
    local status, cause = run.record.status, json.get("string", run.record, "stop_cause")
    if status ~= "finished" then
      add(("the status of %s is '%s'%s"):format(run.path, status, cause and ": " .. cause or ""))
    end
  end
  for _, count in ipairs(WARNINGS_BY_COUNT) do
    if row[count[1]] > 0 then
      add(count[2]:format(text.count(row[count[1]], "trial")))
    end
  end
  add(limits_warning(subject))
  add(overriding_warning(subject))
  for _, warning in ipairs(sandboxes.warnings(subject.slots)) do
    add(warning)
  end
  add(regrading_warning(subject))
  add(spending_warning(row.earlier_tries, "tries that erred and ran again"))
  add(row.judge and spending_warning(row.judge, "the judge"))
  return found
end

---@param compared sbx.Comparison
---@return string[]
local function warnings_of_comparison(compared)
  local pair, found, changes = ("%s and %s"):format(compared.baseline, compared.other), {}, {}
  for position, difference in ipairs(compared.settings) do
    local width = difference.setting:find "hash$" and 13 or VALUE_SHOWN
    local one, other = text.line(difference.baseline, width), text.line(difference.other, width)
    changes[position] = ("%s (%s against %s)"):format(difference.setting, one, other)
  end
  if changes[1] then
    found[1] = ("%s differ in their settings: %s."):format(pair, table.concat(changes, "; "))
  end
  if compared.tasks == 0 then
    table.insert(found, pair .. " have no scored task in common.")
  elseif compared.left_out > 0 then
    local message = "%s are compared without %s that only one has a score for."
    table.insert(found, message:format(pair, text.count(compared.left_out, "task")))
  end
  return found
end

---@param list any[]
---@param more any[]
local function extend(list, more)
  table.move(more, 1, #more, #list + 1, list)
end

---Task ids mean nothing across suites, so each suite has a baseline of its own.
---@param report sbx.Report
---@param chosen? sbx.Subject
local function compare(report, chosen)
  local baselines = chosen and { [chosen.record.suite.name] = chosen } or {}
  for _, subject in ipairs(report.subjects) do
    local suite = subject.record.suite.name
    baselines[suite] = baselines[suite] or subject
    if baselines[suite] ~= subject then
      local compared = comparison.of(baselines[suite], subject)
      table.insert(report.comparisons, compared)
      extend(report.warnings, warnings_of_comparison(compared))
    end
  end
end

---@param paths string[] run folders
---@param options sbx.ReportOptions
---@return sbx.Report
function reports.of(paths, options)
  local list, suites, seen = subjects.load(paths, options), {}, {}
  local report = { subjects = list, rows = {}, comparisons = json.array(), warnings = json.array() }
  report.trials = {}
  for position, subject in ipairs(list) do
    for _, slot in ipairs(subject.slots) do
      table.insert(report.trials, trials.flatten(subject, slot))
    end
    local row = figures.of(subject)
    report.rows[position] = row
    if not seen[row.suite] then
      seen[row.suite] = true
      table.insert(suites, row.suite)
    end
    extend(report.warnings, warnings_of_subject(subject, row))
  end
  report.title = table.concat(suites, ", ")
  if suites[2] then
    table.insert(report.warnings, "Runs of different suites are not compared with each other.")
  end
  compare(report, options.baseline and subjects.named(list, options.baseline, "--baseline")[1])
  return report
end

return reports
