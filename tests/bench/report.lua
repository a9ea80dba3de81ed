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
      notes[#notes + 1] = ("%s failed at `%s`:\n%s"):format(name, row.name, worker.failure)
      line(title, name, "failed", "", "", "")
    else
      local seconds, bytes = median(worker.samples, "seconds"), median(worker.samples, "bytes")
      local ratio = position > 1 and seconds and baseline and baseline / seconds
      local time, memory = show(seconds, 1e3, " ms"), show(bytes, 1e-6, " MB")
      line(title, name, time, show(ratio, 1, ""), memory, #worker.samples)
    end
  end
  for name, reason in pairs(row.absent or {}) do
    notes[#notes + 1] = ("%s is not in `%s`: %s."):format(name, row.name, reason)
  end
  return all_ran
end

function report.notes(notes)
  table.sort(notes)
  for position, note in ipairs(notes) do
    print((position == 1 and "\n- " or "- ") .. sbx.text.valid(note))
  end
end

return report
