-- sbx-lua remote status: how detached runs and their workers stand.
local Inventory = require "sbx.sandbox.inventory"
local Vault = require "sbx.remote.vault"
local errors = require "sbx.util.errors"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local survey = require "sbx.remote.survey"
local text = require "sbx.util.text"

local LONGEST_REMARK = 200

---@param tally sbx.Tally
---@return string
local function progress_of(tally)
  local erred = tally.errors > 0 and (" (%s)"):format(text.count(tally.errors, "error")) or ""
  return ("%d/%d%s"):format(tally.done, tally.trials, erred)
end

---@param run sbx.RemoteRun
---@return string
local function count_workers(run)
  local counts, parts = {}, {}
  for _, worker in ipairs(run.workers) do
    counts[worker.state] = (counts[worker.state] or 0) + 1
  end
  for position, state in ipairs(text.sorted_keys(counts)) do
    parts[position] = ("%d %s"):format(counts[state], state)
  end
  return table.concat(parts, ", ")
end

---@param runs sbx.RemoteRun[]
local function print_runs(runs)
  local rows = { { "RUN", "STATE", "TRIALS", "WORKERS", "AGE", "NOTE" } }
  for _, run in ipairs(runs) do
    local folder = pulls.done(run)
    local note = text.line(folder and "pulled into " .. folder or run.remark or "", LONGEST_REMARK)
    local age = Inventory.show_age(os.time() - run.age)
    table.insert(rows, { run.id, run.state, progress_of(run), count_workers(run), age, note })
  end
  io.stdout:write(text.align(rows))
end

---@param run sbx.RemoteRun
local function print_workers(run)
  local rows = { { "WORKER", "STATE", "TRIALS", "NOTE" } }
  for number, worker in ipairs(run.workers) do
    local note = text.line(worker.remark or "", LONGEST_REMARK)
    table.insert(rows, { tostring(number), worker.state, progress_of(worker), note })
  end
  print()
  io.stdout:write(text.align(rows))
end

---@param run sbx.RemoteRun
---@param given table
---@return boolean
local function is_shown(run, given)
  if given.running or given.complete then
    return (run.state == "running") == (given.running == true)
  end
  return given.history or given[1] or not pulls.done(run)
end

---@type sbx.RemoteAction
return {
  most_ids = math.huge,
  flags = {
    { "--running", "Only the runs that are going on." },
    { "--complete", "Only those that are over, however they ended." },
    { "--history", "Every run in the vault, also those that have been pulled." },
  },
  run = function(given)
    if given.running and given.complete then
      errors.usage "no run is both --running and --complete; --history shows all"
    end
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    local runs, shown = survey.take(provider, vault, given), {}
    for _, run in ipairs(runs) do
      shown[#shown + 1] = is_shown(run, given) and run or nil
    end
    if #shown == 0 then
      local others = #runs > 0 and (" --history shows %s."):format(text.count(#runs, "run")) or ""
      print(text.printable(("Nothing to show on %s.%s"):format(provider.title, others)))
      return true
    end
    print_runs(shown)
    if #given == 1 and shown[1].manifest then
      print_workers(shown[1])
    end
    return true
  end,
}
