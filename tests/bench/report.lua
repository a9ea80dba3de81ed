-- Prints medians and ratios as the table of docs/performance.md.
local sbx = require "sbx"

local report = {}

local function median(samples, quantity)
  local values = {}
  for _, sample in ipairs(samples) do
    values[#values + 1] = sample[quantity]
  end
  table.sort(values)
  return #values > 0 and (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2 or nil
end

local function three_digits(number)
  return (number >= 100 and "%.0f" or number >= 10 and "%.1f" or "%.2f"):format(number)
end

local function show(number, scale, unit)
  return number and three_digits(number * scale) .. unit or ""
end

local function line(...)
  print(("| %-39s | %-38s | %9s | %12s | %11s | %7s |"):format(...))
  io.stdout:flush()
end

function report.heading(setting)
  print(setting .. "\n")
  line("work", "by", "median", "times faster", "peak memory", "samples")
  line("---", "---", "--:", "--:", "--:", "--:")
end

-- Adds to `notes` whoever has no figure. Returns whether all who were started have one.
function report.row(row, workers, notes)
  local baseline, all_ran = median(workers[1].samples, "seconds"), true
  for position, worker in ipairs(workers) do
    local entry, title = worker.entry, position == 1 and row.title or ""
    local name = entry.how and ("%s: %s"):format(entry.by, entry.how) or entry.by
    if worker.failure then
      all_ran = false
      notes[#notes + 1] = { name = name, row = row.name, reason = "it failed:\n" .. worker.failure }
      line(title, name, "failed", "", "", "")
    elseif worker.refusal then
      notes[#notes + 1] = { name = name, row = row.name, reason = worker.refusal }
    else
      local seconds, bytes = median(worker.samples, "seconds"), median(worker.samples, "bytes")
      local ratio = position > 1 and seconds and baseline and baseline / seconds
      local time, memory = show(seconds, 1e3, " ms"), show(bytes, 1e-6, " MB")
      line(title, name, time, show(ratio, 1, ""), memory, #worker.samples)
    end
  end
  for name, reason in pairs(row.absent or {}) do
    notes[#notes + 1] = { name = name, row = row.name, reason = reason }
  end
  return all_ran
end

-- One line for each contestant and reason.
function report.notes(notes)
  local rows_by_line, lines = {}, {}
  for _, note in ipairs(notes) do
    local key = note.name .. "\0" .. note.reason
    rows_by_line[key] = rows_by_line[key] or {}
    table.insert(rows_by_line[key], "`" .. note.row .. "`")
  end
  for key, rows in pairs(rows_by_line) do
    local name, reason = key:match "^(.-)\0(.*)"
    lines[#lines + 1] = ("- %s is not in %s: %s"):format(name, table.concat(rows, ", "), reason)
  end
  table.sort(lines)
  print("\n" .. sbx.text.valid(table.concat(lines, "\n")))
end

return report
