-- A report in GitHub's Markdown.
local outline = require "sbx.report.outline"
local text = require "sbx.util.text"

---Leaves no way to make a tag, a link, a picture, a formula, emphasis or another cell.
---@param said string
---@return string
local function escape(said)
  local line = text.line(said, 4 * #said):gsub("[\\`*_%[%]<>|&~$#!@]", "\\%0")
  return (line:gsub(":/", "\\:/"):gsub("([Ww][Ww][Ww])%.", "%1\\."))
end

---@param cells string[]
---@return string
local function table_row(cells)
  local escaped = {}
  for position, cell in ipairs(cells) do
    escaped[position] = (cell:find "^  " and "&emsp;" or "") .. escape(cell)
  end
  return "| " .. table.concat(escaped, " | ") .. " |\n"
end

---@type sbx.ReportFormat
return function(report, options, write)
  write("# " .. escape(report.title) .. "\n")
  for _, section in ipairs(outline.of(report, options)) do
    write("\n## " .. section.title .. "\n\n")
    local headings, rules = {}, {}
    for position, column in ipairs(section.columns or {}) do
      headings[position], rules[position] = column.heading, column.is_left and "---" or "---:"
    end
    write(headings[1] and table_row(headings) .. table_row(rules) or "")
    for _, row in ipairs(section.rows or {}) do
      write(table_row(row))
    end
    for _, item in ipairs(section.items or {}) do
      write("- " .. escape(item) .. "\n")
    end
  end
end
