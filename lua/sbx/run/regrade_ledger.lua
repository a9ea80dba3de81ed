-- One regrading's folder, regrades/N. New verdicts wait in it until all are there, and then take
-- the old ones' place in a single rename.
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"

---@class sbx.Ledger
---@field folder string within the run's
---@field private store sbx.RunWriter
local Ledger = {}
Ledger.__index = Ledger

---Goes on with a regrading that was cut short, if it had the same basis and the same results.
---@param store sbx.RunWriter
---@param basis table all that the verdicts depend on
---@return sbx.Ledger
function Ledger.open(store, basis)
  local number = 1
  while fs.kind(("%s/regrades/%d/before/%s"):format(store.path, number, RunReader.RESULTS)) do
    number = number + 1
  end
  local ledger = setmetatable({ store = store, folder = "regrades/" .. number }, Ledger)
  local results = errors.must(fs.read(store.path .. "/" .. RunReader.RESULTS))
  local seal, name = core.sha256(json.encode(basis) .. results), ledger.folder .. "/pending/basis"
  if fs.read(store.path .. "/" .. name) ~= seal then
    fs.remove(store.path .. "/" .. ledger.folder)
    store:write(name, seal)
  end
  return ledger
end

---An empty folder for what the grader leaves.
---@param job sbx.Job
---@param agent string
---@return string folder within the run's
function Ledger:clear_folder(job, agent)
  local trial = RunWriter.trial_folder(job.task.id, job.model or agent, job.attempt)
  local folder = self.folder .. "/" .. trial
  fs.remove(self.store.path .. "/" .. folder)
  return folder
end

---@private
---@param key string a trial's
---@return string
function Ledger:pending(key)
  return ("%s/pending/%s.json"):format(self.folder, core.sha256(key))
end

---@param key string
---@return sbx.TrialResult?
function Ledger:get(key)
  return (json.decode(fs.read(self.store.path .. "/" .. self:pending(key)) or ""))
end

---@param key string
---@param result sbx.TrialResult
function Ledger:put(key, result)
  self.store:write(self:pending(key), json.encode(result))
end

---@param results string the new results.jsonl
---@param record table the new run.json
---@param summary? table the new summary.json
function Ledger:commit(results, record, summary)
  local store = self.store
  -- The results come last, since they mark this folder as one to keep.
  for _, name in ipairs { "run.json", "summary.json", RunReader.RESULTS } do
    if fs.kind(store.path .. "/" .. name) then
      local old = errors.must(fs.read(store.path .. "/" .. name))
      store:write(self.folder .. "/before/" .. name, old, true)
    end
  end
  fs.remove(store.path .. "/summary.json")
  store:write(RunReader.RESULTS, results, true)
  store:write_json("run.json", record)
  if summary then
    store:write_json("summary.json", summary)
  end
  fs.remove(store.path .. "/" .. self.folder .. "/pending")
end

return Ledger
