-- Unified diffs of text, by Myers's shortest edit script.
local diff = {}

local CONTEXT = 3

---The search takes time and memory by the square of the edits. Past this, all lines are replaced.
local MOST_EDITS = 600

---@param content string
---@return string[] lines each with its line break, if it has one
local function lines_of(content)
  local lines = {}
  for line in content:gmatch "[^\n]*\n?" do
    lines[#lines + 1] = line ~= "" and line or nil
  end
  return lines
end

---@param reach table<integer, integer> how far into the old lines each diagonal has come
---@param diagonal integer
---@return boolean
local function comes_by_insertion(reach, diagonal)
  return (reach[diagonal - 1] or -1) < (reach[diagonal + 1] or -1)
end

---@param old string[]
---@param new string[]
---@return table<integer, integer>[]? history the reach before each edit
local function search(old, new)
  local history, reach = {}, { [1] = 0 }
  for edits = 0, MOST_EDITS do
    local further = {}
    history[edits + 1] = reach
    for diagonal = -edits, edits, 2 do
      local x = comes_by_insertion(reach, diagonal) and reach[diagonal + 1]
        or reach[diagonal - 1] + 1
      while old[x + 1] and old[x + 1] == new[x + 1 - diagonal] do
        x = x + 1
      end
      if x >= #old and x - diagonal >= #new then
        return history
      end
      further[diagonal] = x
    end
    reach = further
  end
end

---@param old string[]
---@param new string[]
---@return table<integer, integer> kept where in the new lines each old one is, if it stays
local function match(old, new)
  local history, kept, x, diagonal = search(old, new) or {}, {}, #old, #old - #new
  for edits = #history, 1, -1 do
    local reach = history[edits]
    local inserted = comes_by_insertion(reach, diagonal)
    local previous = diagonal + (inserted and 1 or -1)
    for line = reach[previous] + (inserted and 1 or 2), x do
      kept[line] = line - diagonal
    end
    x, diagonal = reach[previous], previous
  end
  return kept
end

---@alias sbx.DiffLine { sign: string, text: string, old: integer, new: integer }

---@param old string[]
---@param new string[]
---@return sbx.DiffLine[] lines with how many of each side come before them
local function interleave(old, new)
  local kept, lines, x, y = match(old, new), {}, 0, 0
  while x < #old or y < #new do
    local sign = kept[x + 1] == y + 1 and " " or x < #old and not kept[x + 1] and "-" or "+"
    lines[#lines + 1] =
      { sign = sign, text = sign == "+" and new[y + 1] or old[x + 1], old = x, new = y }
    x, y = x + (sign == "+" and 0 or 1), y + (sign == "-" and 0 or 1)
  end
  return lines
end

---@param lines sbx.DiffLine[]
---@param first integer
---@param last integer
---@return string
local function hunk(lines, first, last)
  local body, olds, news = {}, 0, 0
  for position = first, last do
    local line = lines[position]
    local ending = line.text:sub(-1) == "\n" and "" or "\n\\ No newline at end of file\n"
    body[#body + 1] = line.sign .. line.text .. ending
    olds, news = olds + (line.sign == "+" and 0 or 1), news + (line.sign == "-" and 0 or 1)
  end
  local old, new = lines[first].old + math.min(olds, 1), lines[first].new + math.min(news, 1)
  return ("@@ -%d,%d +%d,%d @@\n"):format(old, olds, new, news) .. table.concat(body)
end

---@param old string
---@param new string
---@return string hunks without the lines that name the file
function diff.unified(old, new)
  local lines, spans = interleave(lines_of(old), lines_of(new)), {}
  for position, line in ipairs(lines) do
    if line.sign ~= " " then
      if #spans == 0 or spans[#spans].last < position - CONTEXT - 1 then
        spans[#spans + 1] = { first = math.max(position - CONTEXT, 1) }
      end
      spans[#spans].last = math.min(position + CONTEXT, #lines)
    end
  end
  local hunks = {}
  for position, span in ipairs(spans) do
    hunks[position] = hunk(lines, span.first, span.last)
  end
  return table.concat(hunks)
end

return diff
