-- A report as titled tables and lists of plain text, which the terminal, Markdown and HTML share.
local json = require "sbx.util.json"
local scoreboard = require "sbx.results.table"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

local outline = {}

---@class sbx.Section
---@field title string
---@field columns? { heading: string, is_left?: boolean }[] for a table
---@field rows? string[][]
---@field items? string[] for a list
---@field is_warning? boolean

---A heading, and what gives a cell's text. A column in which no cell has any is left out.
---@alias sbx.Column { [1]: string, [2]: (fun(item: any): any), is_left?: boolean }

local percent = scoreboard.percent

local WIDEST_CELL = 400
local TASKS_NAMED, FLIPS_NAMED, REASONS_NAMED = 3, 10, 8

---@param title string
---@param items any[]
---@param columns sbx.Column[]
---@return sbx.Section?
local function tabulate(title, items, columns)
  local section = { title = title, columns = {}, rows = {} }
  for position, column in ipairs(columns) do
    local cells = {}
    for row, item in ipairs(items) do
      cells[row] = column[2](item) or nil
    end
    if next(cells) then
      table.insert(
        section.columns,
        { heading = column[1], is_left = column.is_left or position == 1 }
      )
      for row in ipairs(items) do
        local cell = tostring(cells[row] or "-")
        section.rows[row] = section.rows[row] or {}
        table.insert(section.rows[row], cell:match "^ *" .. text.line(cell, WIDEST_CELL))
      end
    end
  end
  return section.columns[2] and section
end

---@param heading string
---@param key string
---@param show? fun(value: any): any
---@return sbx.Column
local function field(heading, key, show)
  return {
    heading,
    function(item)
      return item[key] and (show or tostring)(item[key])
    end,
  }
end

---@param column sbx.Column
---@return sbx.Column
local function left(column)
  column.is_left = true
  return column
end

local function span(interval)
  return ("%.1f to %.1f"):format(100 * interval.low, 100 * interval.high)
end

local function signed_span(interval)
  return ("%+.1f to %+.1f"):format(100 * interval.low, 100 * interval.high)
end

local function points(difference)
  return ("%+.1f"):format(100 * difference)
end

local function short(number)
  return ("%.3g"):format(number)
end

local function unless_zero(count)
  return count > 0 and count or nil
end

local function name_of(row)
  return row.group and "  " .. row.group or row.name
end

---@param names string[]
---@param most integer
---@return string
local function some_of(names, most)
  local shown = table.concat(names, ", ", 1, math.min(most, #names))
  return #names > most and ("%s and %d more"):format(shown, #names - most) or shown
end

---@param report sbx.Report
---@return sbx.ReportRow[] rows each with its groups below it, if it has several
local function with_groups(report)
  local rows = {}
  for _, row in ipairs(report.rows) do
    local groups = row.groups and row.groups[2] and row.groups or {}
    rows[#rows + 1] = row
    table.move(groups, 1, #groups, #rows + 1, rows)
  end
  return rows
end

local SCORES = {
  { "", name_of },
  field("score", "score", percent),
  field("95% interval", "interval", span),
  field("tasks", "tasks"),
  field("passed", "pass"),
  field("failed", "fail"),
  field("errors", "error"),
  field("skipped", "skipped", unless_zero),
  field("unfinished", "unfinished", unless_zero),
  field("coverage", "coverage", percent),
}

---The figures that only some runs have, in the order they are shown.
---@param row sbx.ReportRow
---@return string[][] figures each a heading and a text
local function further_figures(row)
  local found = {}
  for _, pass in ipairs(row.pass_at[2] and row.pass_at or {}) do
    local of = pass.tasks < row.tasks and (" of %s"):format(text.count(pass.tasks, "task")) or ""
    found[#found + 1] = { "pass@" .. pass.k, percent(pass.value) .. of }
  end
  for turn, score in ipairs(row.score_by_turn[2] and row.score_by_turn or {}) do
    found[#found + 1] = { turn == 1 and "first turn" or "repair " .. turn - 1, percent(score) }
  end
  for _, name in ipairs(text.sorted_keys(row.metrics or {})) do
    found[#found + 1] = { text.line(name, 30), ("%.4g"):format(row.metrics[name]) }
  end
  return found
end

---@param rows sbx.ReportRow[]
---@return sbx.Section?
local function further_section(rows)
  local items, columns, seen = {}, { field("", "") }, {}
  for position, row in ipairs(rows) do
    items[position] = { [""] = name_of(row) }
    for _, figure in ipairs(further_figures(row)) do
      local heading = figure[1]
      columns[#columns + 1] = not seen[heading] and field(heading, heading) or nil
      items[position][heading], seen[heading] = figure[2], true
    end
  end
  return tabulate("By attempts and turns", items, columns)
end

---@param heading string
---@param kind string
---@return sbx.Column
local function tokens(heading, kind)
  return field(heading, "tokens", function(counts)
    return counts[kind] > 0 and (counts.estimated and "~" or "") .. counts[kind]
  end)
end

local SPENDING = {
  field("", "name"),
  tokens("tokens in", "input"),
  tokens("cached", "cached"),
  tokens("tokens out", "output"),
  tokens("reasoning", "reasoning"),
  field("cost", "cost", scoreboard.dollars),
  field("agent time", "agent_seconds", units.show_duration),
  field("grading time", "grading_seconds", units.show_duration),
  field("CPU time", "resources", function(used)
    return used.cpu_seconds and units.show_duration(used.cpu_seconds)
  end),
  field("peak memory", "resources", function(used)
    return used.peak_memory and units.show_size(used.peak_memory)
  end),
}

---@param compared sbx.Comparison
---@return string?
local function finding(compared)
  local interval = compared.interval
  return interval
    and (interval.low > 0 and "better" or interval.high < 0 and "worse" or "no clear difference")
end

local function length(list)
  return tostring(#list)
end

local COMPARISONS = {
  field("", "other"),
  left(field("against", "baseline")),
  field("tasks", "tasks"),
  field("difference", "difference", points),
  field("95% interval", "interval", signed_span),
  field("up", "better", length),
  field("down", "worse", length),
  field("sign test p", "p_value", short),
  left { "finding", finding },
}

---@param report sbx.Report
---@param most integer
---@return sbx.Section?
local function flips_section(report, most)
  local items = {}
  for _, compared in ipairs(report.comparisons) do
    for _, way in ipairs { "better", "worse" } do
      local names = {}
      for position, flip in ipairs(compared[way]) do
        local is_whole = math.abs(flip.other - flip.baseline) == 1
        local scores = is_whole and "" or (" (%.3g to %.3g)"):format(flip.baseline, flip.other)
        names[position] = flip.task .. scores
      end
      local lead = ("%s does %s than %s on "):format(compared.other, way, compared.baseline)
      items[#items + 1] = names[1] and lead .. some_of(names, most) .. "."
    end
  end
  return items[1] and { title = "Tasks that flipped", items = items }
end

---@param report sbx.Report
---@param is_full? boolean
---@return sbx.Section?
local function reasons_section(report, is_full)
  local items, most = {}, is_full and math.maxinteger or REASONS_NAMED
  for _, row in ipairs(report.rows) do
    for position, reason in ipairs(row.reasons) do
      local name = position == 1 and row.name or ""
      items[#items + 1] = position <= most and setmetatable({ name = name }, { __index = reason })
        or nil
    end
  end
  return tabulate("Why trials did not pass", items, {
    field("", "name"),
    left(field("outcome", "outcome")),
    left(field("reason", "reason")),
    field("trials", "count"),
    left(field("tasks", "tasks", function(tasks)
      return some_of(tasks, is_full and #tasks or TASKS_NAMED)
    end)),
  })
end

local TRIALS = {
  field("task", "task"),
  left(field("model", "name")),
  field("attempt", "attempt"),
  left(field("outcome", "outcome")),
  field("score", "score", short),
  left(field("reason", "reason")),
  field("steps", "steps", unless_zero),
  field("cost", "cost", scoreboard.dollars),
  field("time", "seconds", units.show_duration),
  field("flags", "flags", unless_zero),
}

---@param report sbx.Report
---@return sbx.Section
function outline.warnings(report)
  return { title = "Take note", items = report.warnings, is_warning = true }
end

---@param report sbx.Report
---@param options { full?: boolean, trials?: boolean }
---@return sbx.Section[]
function outline.of(report, options)
  local sections, rows = json.array(), with_groups(report)
  local function add(section)
    sections[#sections + 1] = section
  end
  add(tabulate("Scores", rows, SCORES))
  add(report.warnings[1] and outline.warnings(report))
  add(tabulate("On common tasks, in points", report.comparisons, COMPARISONS))
  add(flips_section(report, options.full and math.maxinteger or FLIPS_NAMED))
  add(further_section(rows))
  add(tabulate("Spending", report.rows, SPENDING))
  add(reasons_section(report, options.full))
  add(options.trials and tabulate("Trials", report.trials, TRIALS) or nil)
  return sections
end

return outline
