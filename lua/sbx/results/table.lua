-- The table that closes a run.
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

local scoreboard = {}

---What these agents' scores are of.
scoreboard.NOT_A_MODEL = {
  oracle = "the suite's reference solutions, not a model",
  noop = "doing nothing, not a model",
}

---@param share any
---@return string
function scoreboard.percent(share)
  return type(share) == "number" and ("%.1f%%"):format(share * 100) or "-"
end

---@param cost? number
---@return string
function scoreboard.dollars(cost)
  return cost and (cost < 1 and "$%.4f" or "$%.2f"):format(cost) or "-"
end

---A row's cells, each as its heading and its text.
---@param row sbx.SummaryRow
---@param turns integer
---@param metrics string[]
---@param priced boolean
---@return string[][]
local function cells_of(row, turns, metrics, priced)
  local percent = scoreboard.percent
  local player = row.model ~= json.null and row.model or row.agent
  local name = row.group and "  " .. text.line(row.group, 60) or text.line(tostring(player), 60)
  local cells = { { "", name }, { "score", percent(row.score) } }
  if turns > 1 then
    table.insert(cells, { "first turn", percent(row.score_by_turn[1]) })
  end
  for _, metric in ipairs(metrics) do
    local value = row.metrics and row.metrics[metric]
    table.insert(cells, { text.line(metric, 30), value and ("%.4g"):format(value) or "-" })
  end
  local tokens = row.tokens.input + row.tokens.output
  local totals = {
    { "passed", ("%d/%d"):format(row.pass, row.pass + row.fail) },
    { "failed", tostring(row.fail) },
    { "errors", tostring(row.error) },
    { "skipped", tostring(row.skipped) },
    { "coverage", percent(row.coverage) },
    { "tokens", ("%s%d"):format(row.tokens.estimated and "~" or "", tokens) },
    { "agent time", units.show_duration(row.agent_seconds) },
  }
  if priced then
    table.insert(totals, #totals, { "cost", scoreboard.dollars(row.cost) })
  end
  return table.move(totals, 1, #totals, #cells + 1, cells)
end

---@param lines string[][]
---@param is_left? table<integer, boolean> by column; by default only the first is aligned left
---@return string
function scoreboard.align(lines, is_left)
  local widths, aligned = {}, {}
  for _, line in ipairs(lines) do
    for column, cell in ipairs(line) do
      widths[column] = math.max(widths[column] or 0, utf8.len(cell) or 0)
    end
  end
  for position, line in ipairs(lines) do
    for column, cell in ipairs(line) do
      local padding = (" "):rep(widths[column] - utf8.len(cell))
      line[column] = (is_left or { true })[column] and cell .. padding or padding .. cell
    end
    aligned[position] = table.concat(line, "  "):gsub("%f[ ] +$", "") .. "\n"
  end
  return table.concat(aligned)
end

---Each model, and below it its groups if there are several.
---@param summary sbx.Summary
---@return string
function scoreboard.render(summary)
  local rows, metrics, priced = {}, {}, false
  for _, row in ipairs(summary.rows) do
    local groups = row.groups and #row.groups > 1 and row.groups or {}
    rows[#rows + 1], priced = row, priced or row.cost ~= nil
    table.move(groups, 1, #groups, #rows + 1, rows)
    for name in pairs(row.metrics or {}) do
      metrics[name] = true
    end
  end

  local headings = {}
  local lines = { headings }
  for _, row in ipairs(rows) do
    local line = {}
    for column, cell in ipairs(cells_of(row, summary.turns, text.sorted_keys(metrics), priced)) do
      headings[column], line[column] = cell[1], cell[2]
    end
    lines[#lines + 1] = line
  end
  return scoreboard.align(lines)
end

return scoreboard
