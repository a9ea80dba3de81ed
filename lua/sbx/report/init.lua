-- All that a report says of some runs, before it is put into any format.
local comparison = require "sbx.report.comparison"
local entrants = require "sbx.report.entrants"
local figures = require "sbx.report.figures"
local json = require "sbx.util.json"
local trials = require "sbx.report.trials"
local warnings = require "sbx.report.warnings"

local reports = {}

---@class sbx.Report
---@field title string
---@field entrants sbx.Entrant[]
---@field rows sbx.ReportRow[] one for each entrant
---@field comparisons sbx.Comparison[]
---@field trials sbx.FlatTrial[]
---@field warnings string[]

---@class sbx.ReportOptions: sbx.Narrowing
---@field baseline? string
---@field trials? boolean list every trial
---@field full? boolean shorten nothing
---@field max_size integer of a page, in bytes

---@param list any[]
---@param more any[]
local function extend(list, more)
  table.move(more, 1, #more, #list + 1, list)
end

---Task ids mean nothing across suites, so each suite has a baseline of its own.
---@param report sbx.Report
---@param chosen? sbx.Entrant
local function compare(report, chosen)
  local baselines = chosen and { [chosen.record.suite.name] = chosen } or {}
  for _, entrant in ipairs(report.entrants) do
    local suite = entrant.record.suite.name
    baselines[suite] = baselines[suite] or entrant
    if baselines[suite] ~= entrant then
      local compared = comparison.of(baselines[suite], entrant)
      table.insert(report.comparisons, compared)
      extend(report.warnings, warnings.of_comparison(compared))
    end
  end
end

---@param paths string[] run folders
---@param options sbx.ReportOptions
---@return sbx.Report
function reports.of(paths, options)
  local list, suites, seen = entrants.load(paths, options), {}, {}
  local report = { entrants = list, rows = {}, comparisons = json.array(), warnings = json.array() }
  report.trials = {}
  for position, entrant in ipairs(list) do
    for _, slot in ipairs(entrant.slots) do
      table.insert(report.trials, trials.flatten(entrant, slot))
    end
    local row = figures.of(entrant)
    report.rows[position] = row
    suites[#suites + 1], seen[row.suite] = not seen[row.suite] and row.suite or nil, true
    extend(report.warnings, warnings.of_entrant(entrant, row))
  end
  report.title = table.concat(suites, ", ")
  if suites[2] then
    table.insert(report.warnings, "Runs of different suites are not compared with each other.")
  end
  compare(report, options.baseline and entrants.named(list, options.baseline, "--baseline")[1])
  return report
end

return reports
