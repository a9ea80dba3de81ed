-- How each run stands, from what the vault holds and which workers the platform still has.
local Manifest = require "sbx.remote.manifest"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local layout = require "sbx.remote.layout"
local text = require "sbx.util.text"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local survey = {}

---@alias sbx.RemoteState "running"|"success"|"failed"|"stale"

---@class sbx.Tally
---@field trials integer
---@field done integer those with a result, errors included
---@field errors integer

---@class sbx.RemoteWorker: sbx.Tally
---@field state sbx.RemoteState
---@field remark? string

---@class sbx.RemoteRun: sbx.Tally
---@field id string
---@field state sbx.RemoteState
---@field remark? string
---@field age number
---@field manifest? sbx.Manifest nil if it cannot be read, and then `remark` says why
---@field workers sbx.RemoteWorker[]
---@field packets sbx.Piece[] each worker's in the order written, as are the logs
---@field logs sbx.Piece[]
---@field marks table<string, sbx.Mark> its other files, by their paths in its folder

---@class sbx.Mark: sbx.VaultFile
---@field content? string

---Ten heartbeats.
local LONGEST_SILENCE = 600

---A run has the first of these that any of its workers has.
local PRECEDENCE = { "running", "stale", "failed", "success" }

local WORTH_READING = { [layout.MANIFEST] = true, [layout.LAUNCH] = true, [layout.FAILED] = true }

---@param run sbx.RemoteRun
---@param name string within the run's folder
---@param file sbx.VaultFile
local function file_under(run, name, file)
  local worker, last = name:match "^workers/(%d+)/([^/]+)$"
  local piece = worker and layout.piece(last)
  if piece then
    piece.path, piece.size, piece.worker = file.path, file.size, math.tointeger(worker)
    table.insert(piece.trial and run.packets or run.logs, piece)
  else
    run.marks[name] = file --[[@as sbx.Mark]]
  end
  run.age = math.max(run.age, file.age)
end

---@param vault sbx.Vault
---@param only? string
---@return table<string, sbx.RemoteRun>
local function read_runs(vault, only)
  local runs, wanted = {}, {}
  for _, file in ipairs(vault:list(only)) do
    local id, name = file.path:match "^[^/]+/([^/]+)/(.+)"
    if id and layout.is_id(id) then
      runs[id] = runs[id] or { id = id, age = 0, workers = {}, packets = {}, logs = {}, marks = {} }
      file_under(runs[id], name, file)
      wanted[#wanted + 1] = WORTH_READING[name:match "[^/]*$"] and file or nil
    end
  end
  vault:read(wanted, function(mark, content)
    mark.content = content
  end)
  return runs
end

---@param run sbx.RemoteRun
---@param number integer
---@param presence? sbx.Presence
---@param launch { is_recent: boolean, is_under_way: boolean, failures?: table }
---@return sbx.RemoteState
---@return string? remark
local function judge(run, number, presence, launch)
  local folder = layout.of_worker(number) .. "/"
  local failure, beat = run.marks[folder .. layout.FAILED], run.marks[folder .. layout.BEAT]
  local unstarted = json.get("string", launch.failures, tostring(number))
  if run.marks[folder .. layout.SUCCESS] then
    return "success", presence and "still there"
  elseif failure then
    return "failed", failure.content
  elseif presence and beat and beat.age > LONGEST_SILENCE and not presence.remark then
    return "stale", "silent for " .. units.show_duration(beat.age)
  elseif presence then
    return "running", presence.remark or not beat and "starting" or nil
  elseif run.marks[layout.CANCELLED] then
    return "failed", "cancelled"
  elseif unstarted then
    return "failed", "not started: " .. unstarted
  elseif launch.is_recent or launch.is_under_way and not beat then
    return "running", "starting"
  end
  return "stale", beat and "it went without a word" or "it never started"
end

---@param run sbx.RemoteRun
local function count_trials(run)
  local outcomes = {}
  for _, piece in ipairs(run.packets) do
    local before = outcomes[piece.trial]
    outcomes[piece.trial] = before ~= "error" and before or piece.outcome
  end
  for index, trial in run.manifest:trials() do
    for _, tally in ipairs { run, run.workers[trial.worker] } do
      tally.trials = tally.trials + 1
      tally.done = tally.done + (outcomes[index] and 1 or 0)
      tally.errors = tally.errors + (outcomes[index] == "error" and 1 or 0)
    end
  end
end

---@param run sbx.RemoteRun
---@param present table<integer, sbx.Presence>
---@param lag number
local function assess(run, present, lag)
  run.trials, run.done, run.errors = 0, 0, 0
  local saved, launched = run.marks[layout.MANIFEST], run.marks[layout.LAUNCH]
  if saved and saved.content then
    run.manifest, run.remark = Manifest.decode(saved.content)
  end
  if not run.manifest then
    run.state = next(present) and "running" or "stale"
    run.remark = run.remark or "its upload was not finished"
    return
  end

  local age = launched and launched.age or math.huge
  local failures = json.get("table", json.decode(launched and launched.content or ""), "failures")
  local launch = {
    is_recent = age < lag,
    is_under_way = not failures and age < LONGEST_SILENCE,
    failures = failures,
  }
  local first_in = {}
  for number = 1, run.manifest.workers do
    local worker = { trials = 0, done = 0, errors = 0 }
    worker.state, worker.remark = judge(run, number, present[number], launch)
    run.workers[number], first_in[worker.state] = worker, first_in[worker.state] or worker
  end
  count_trials(run)
  for _, state in ipairs(PRECEDENCE) do
    if first_in[state] then
      run.state, run.remark = state, first_in[state].remark
      break
    end
  end
end

---Raises for an id that the vault does not have.
---@param provider sbx.Provider
---@param vault sbx.Vault
---@param ids? string[] with none, every run, the oldest first
---@return sbx.RemoteRun[]
function survey.take(provider, vault, ids)
  ids = ids or {}
  -- The platform is asked first, so that a worker which ends meanwhile is not taken for lost.
  local present = {}
  for _, presence in ipairs(provider:workers()) do
    present[presence.run] = present[presence.run] or {}
    present[presence.run][presence.number] = presence
  end
  local runs, chosen = read_runs(vault, #ids == 1 and layout.is_id(ids[1]) and ids[1] or nil), {}
  for _, id in ipairs(ids[1] and ids or text.sorted_keys(runs)) do
    if not runs[id] then
      local mend = validate.nearest(id, runs) and validate.suggest(id, runs)
        or "`remote status --history` lists them"
      errors.usage("there is no run '%s' on %s; %s", text.line(id, 80), provider.title, mend)
    elseif not runs[id].state then
      assess(runs[id], present[id] or {}, provider.lag)
      table.insert(chosen, runs[id])
    end
  end
  table.sort(chosen, function(one, other)
    return one.age > other.age
  end)
  return chosen
end

---@param provider sbx.Provider
---@param vault sbx.Vault
---@param id string
---@return sbx.RemoteRun
function survey.one(provider, vault, id)
  return survey.take(provider, vault, { id })[1]
end

---@param run sbx.RemoteRun
---@return sbx.Manifest
function survey.manifest_of(run)
  return run.manifest or errors.usage("cannot use the run %s: %s", run.id, run.remark)
end

return survey
