-- What a reader must know before trusting a report's figures.
local entrants = require "sbx.report.entrants"
local json = require "sbx.util.json"
local scoreboard = require "sbx.results.table"
local settings = require "sbx.report.settings"
local text = require "sbx.util.text"

local warnings = {}

local COUNTS = {
  { "error", "%s ended in an error, which the score leaves out" },
  { "unfinished", "no result yet for %s" },
  { "unmetered", "%s not metered, so tokens and cost may be more than is shown" },
  { "flagged", "%s flagged for a person to read" },
  { "hit_memory_limit", "%s hit the memory limit and did not pass" },
  { "hit_pids_limit", "%s hit the pids limit and did not pass" },
}

local VALUE_SHOWN = 40

---@param entrant sbx.Entrant
---@return string?
local function of_shards(entrant)
  local _, count = entrants.shard_of(entrant.runs[1])
  if count and #entrant.runs < count then
    return ("this is only %d of %s shards"):format(#entrant.runs, count)
  end
end

---@param entrant sbx.Entrant
---@return string?
local function of_limits(entrant)
  local names = {}
  for _, run in ipairs(entrant.runs) do
    for _, record in ipairs { run.record, settings.last_regrading(run.record) } do
      for _, name in ipairs(json.get("table", record, "unenforced_limits") or {}) do
        names[tostring(name)] = true
      end
    end
  end
  return next(names)
    and "these limits were not enforced: " .. table.concat(text.sorted_keys(names), ", ")
end

---@param entrant sbx.Entrant
---@return string?
local function of_regrading(entrant)
  local regraded = 0
  for _, slot in ipairs(entrant.slots) do
    regraded = regraded + (json.get("table", slot.result, "regraded") and 1 or 0)
  end
  local message = "%d of %s graded again after the run"
  return regraded > 0 and message:format(regraded, text.count(#entrant.slots, "trial")) or nil
end

---@param spending sbx.Spending
---@param purpose string
---@return string?
local function of_spending(spending, purpose)
  local tokens = spending.tokens.input + spending.tokens.output
  if tokens > 0 or spending.cost then
    local cost = spending.cost and " and " .. scoreboard.dollars(spending.cost) or ""
    return ("%s tokens%s more went on %s"):format(tokens, cost, purpose)
  end
end

---@param entrant sbx.Entrant
---@param row sbx.ReportRow
---@return string[]
function warnings.of_entrant(entrant, row)
  local found = {}
  local function add(warning)
    found[#found + 1] = warning and ("%s: %s."):format(entrant.name, warning)
  end
  local scored = scoreboard.NOT_A_MODEL[entrant.record.agent.name]
  add(scored and "this scores " .. scored)
  add(of_shards(entrant))
  for _, run in ipairs(entrant.runs) do
    local status, cause = run.record.status, json.get("string", run.record, "stop_cause")
    if status ~= "finished" then
      add(("the status of %s is '%s'%s"):format(run.path, status, cause and ": " .. cause or ""))
    end
  end
  for _, count in ipairs(COUNTS) do
    local trials = row[count[1]]
    add(trials > 0 and count[2]:format(text.count(trials, "trial")) or nil)
  end
  add(of_limits(entrant))
  add(of_regrading(entrant))
  add(of_spending(row.earlier_tries, "tries that erred and ran again"))
  add(row.judge and of_spending(row.judge, "the judge"))
  return found
end

---@param compared sbx.Comparison
---@return string[]
function warnings.of_comparison(compared)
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

return warnings
