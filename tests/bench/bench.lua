-- Measures sbx-lua beside the docker program, the peers and its release: ./dev bench [ROW...]
package.path = arg[0]:gsub("bench%.lua$", "?.lua;") .. package.path
local ROWS = require "rows"
local Worker = require "worker"
local contestants = require "contestants"
local report = require "report"
local sbx = require "sbx"

local function chosen_rows(names)
  local by_name, known, chosen = {}, {}, {}
  for position, row in ipairs(ROWS) do
    by_name[row.name], known[position] = row, row.name
  end
  for position, name in ipairs(names) do
    chosen[position] = by_name[name]
      or sbx.usage_error("there is no row '%s'; the rows are %s", name, table.concat(known, ", "))
  end
  return #names > 0 and chosen or ROWS
end

-- They take turns, so that all meet the same noise. Each round starts with the next of them.
local function contest(row, field)
  local workers = setmetatable({}, { __close = Worker.stop_all })
  local _ <close> = workers
  for position, entry in ipairs(row.entries) do
    workers[position] =
      Worker.start(field:command(entry.by, entry.work or row.name, row.name), entry)
  end
  for round = 1, row.rounds do
    for turn = 1, #workers do
      local worker = workers[(round + turn) % #workers + 1]
      if round <= (worker.entry.rounds or row.rounds) then
        worker:take_turn()
      end
    end
  end
  return workers
end

local rows = chosen_rows(arg)
local field <close> = contestants.gather(arg[-1], arg[0]:match "^(.*)/" or ".")
local notes, all_ran = {}, true
print(field:describe())
for position, row in ipairs(rows) do
  if position == 1 or row.table ~= rows[position - 1].table then
    report.heading(row)
  end
  all_ran = report.row(row, contest(row, field), notes) and all_ran
end
report.notes(notes)
assert(all_ran, "some contestants failed; the notes above say why")
