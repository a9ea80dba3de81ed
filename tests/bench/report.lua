-- Prints medians and ratios as the tables of docs/performance.md.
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

local function ratio(a, b)
  return show(a and b and a / b, 1, "")
end

-- Each table has its columns' formats and names, and gives the figures of one of a row's workers.
local TABLES = {}

TABLES.sandboxes = {
  format = "| %-39s | %-38s | %9s | %12s | %11s | %7s |",
  names = { "median", "times faster", "peak memory" },
  figures = function(worker, workers)
    local seconds = median(worker.samples, "seconds")
    return {
      show(seconds, 1e3, " ms"),
      worker == workers[1] and "" or ratio(median(workers[1].samples, "seconds"), seconds),
      show(median(worker.samples, "bytes"), 1e-6, " MB"),
    }
  end,
}

TABLES.disk = {
  format = "| %-29s | %-14s | %8s | %15s | %7s |",
  names = { "disk", "beyond the base" },
  figures = function(worker)
    local disk, base = median(worker.samples, "disk"), median(worker.samples, "base")
    return { show(disk, 1e-6, " MB"), show(disk - base, 1e-6, " MB") }
  end,
}

TABLES.harbor = {
  format = "| %-22s | %-18s | %7s | %8s | %12s | %16s | %7s |",
  names = { "median", "teardown", "times faster", "without teardown" },
  figures = function(worker, workers)
    local seconds = median(worker.samples, "seconds")
    local harbor, teardown =
      median(workers[1].samples, "seconds"), median(workers[1].samples, "teardown")
    if worker == workers[1] then
      return { show(seconds, 1, " s"), show(teardown, 100, "%") }
    end
    local working = harbor and harbor * (1 - teardown)
    return { show(seconds, 1, " s"), "", ratio(harbor, seconds), ratio(working, seconds) }
  end,
}

-- The host's CPU time in the first of the workers that did the same work, if that is another.
local function cpu_to_beat(worker, workers)
  for _, other in ipairs(workers) do
    if other.entry.work == worker.entry.work then
      return other ~= worker and median(other.samples, "cpu") or nil
    end
  end
end

TABLES.long_trials = {
  format = "| %-30s | %-23s | %8s | %10s | %8s | %16s | %11s | %13s | %7s |",
  names = {
    "host CPU",
    "times less",
    "written",
    "times trajectory",
    "peak memory",
    "agent's clock",
  },
  figures = function(worker, workers)
    local cpu, written = median(worker.samples, "cpu"), median(worker.samples, "written")
    return {
      show(cpu, 1, " s"),
      ratio(cpu_to_beat(worker, workers), cpu),
      show(written, 1e-6, " MB"),
      ratio(written, median(worker.samples, "kept")),
      show(median(worker.samples, "bytes"), 1e-6, " MB"),
      show(median(worker.samples, "clock"), 1, " s"),
    }
  end,
}

local function table_of(row)
  return TABLES[row.table or "sandboxes"]
end

-- Columns that `figures` does not reach are given `filler`.
local function line(row, work, by, figures, filler, samples)
  local cells = { work, by }
  for position in ipairs(table_of(row).names) do
    table.insert(cells, figures[position] or filler)
  end
  table.insert(cells, samples)
  print(table_of(row).format:format(table.unpack(cells)))
  io.stdout:flush()
end

-- Begins the table that this row belongs in.
function report.heading(row)
  print()
  line(row, "work", "by", table_of(row).names, "", "samples")
  line(row, "---", "---", {}, "--:", "--:")
end

-- Adds to `notes` whoever has no figure. Returns whether all who were started have one.
function report.row(row, workers, notes)
  local all_ran = true
  for position, worker in ipairs(workers) do
    local entry, title = worker.entry, position == 1 and row.title or ""
    local name = entry.how and ("%s: %s"):format(entry.by, entry.how) or entry.by
    if worker.failure then
      all_ran = false
      notes[#notes + 1] = { name = name, row = row.name, reason = "it failed:\n" .. worker.failure }
      line(row, title, name, { "failed" }, "", "")
    elseif worker.refusal then
      notes[#notes + 1] = { name = name, row = row.name, reason = worker.refusal }
    else
      line(row, title, name, table_of(row).figures(worker, workers), "", #worker.samples)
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
