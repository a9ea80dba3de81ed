-- One regrading's folder, regrades/N. New verdicts wait in it until all are there, and then take
-- the old ones' place in a single rename.
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"

---@class sbx.RegradeFolder
---@field folder string within the run's
---@field private writer sbx.RunWriter
local RegradeFolder = {}
RegradeFolder.__index = RegradeFolder

---Goes on with a regrading that was cut short, if it had the same basis and the same results.
---@param writer sbx.RunWriter
---@param basis table all that the verdicts depend on
---@return sbx.RegradeFolder
function RegradeFolder.open(writer, basis)
  local number = 1
  while fs.kind(("%s/regrades/%d/before/%s"):format(writer.path, number, RunReader.RESULTS)) do
    number = number + 1
  end
  local regrading = setmetatable({ writer = writer, folder = "regrades/" .. number }, RegradeFolder)
  local results = errors.must(fs.read(writer.path .. "/" .. RunReader.RESULTS))
  local seal, name =
    core.sha256(json.encode(basis) .. results), regrading.folder .. "/pending/basis"
  if fs.read(writer.path .. "/" .. name) ~= seal then
    fs.remove(writer.path .. "/" .. regrading.folder)
    writer:write(name, seal)
  end
  return regrading
end

---An empty folder for what the grader leaves.
---@param job sbx.Job
---@param agent string
---@return string folder within the run's
function RegradeFolder:clear_folder(job, agent)
  local trial = RunWriter.trial_folder(job.task.id, job.model or agent, job.attempt)
  local folder = self.folder .. "/" .. trial
  fs.remove(self.writer.path .. "/" .. folder)
  return folder
end

---@private
---@param key string a trial's
---@return string
function RegradeFolder:pending(key)
  return ("%s/pending/%s.json"):format(self.folder, core.sha256(key))
end

---@param key string
---@return sbx.TrialResult?
function RegradeFolder:get(key)
  return (json.decode(fs.read(self.writer.path .. "/" .. self:pending(key)) or ""))
end

---@param key string
---@param result sbx.TrialResult
function RegradeFolder:put(key, result)
  self.writer:write(self:pending(key), json.encode(result))
end

---@param results string the new results.jsonl
---@param record table the new run.json
---@param summary sbx.Summary
function RegradeFolder:commit(results, record, summary)
  local writer = self.writer
  -- The results come last, since they mark this folder as one to keep.
  for _, name in ipairs { "run.json", "summary.json", RunReader.RESULTS } do
    if fs.kind(writer.path .. "/" .. name) then
      local old = errors.must(fs.read(writer.path .. "/" .. name))
      writer:write(self.folder .. "/before/" .. name, old, true)
    end
  end
  fs.remove(writer.path .. "/summary.json")
  writer:write(RunReader.RESULTS, results, true)
  writer:write_json("run.json", record)
  if record.status ~= "running" then
    writer:write_summary(summary, record.status)
  end
  fs.remove(writer.path .. "/" .. self.folder .. "/pending")
end

return RegradeFolder
