-- A worker's share of a run: the trials of its own that have no score yet, run from the bundle.
local RunReader = require "sbx.results.reader"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local layout = require "sbx.remote.layout"
local load_suite = require "sbx.remote.bundled_suite"
local log = require "sbx.util.log"
local packet = require "sbx.remote.packet"
local run = require "sbx.run"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

---@class sbx.Share
---@field private folder string the worker's, in the vault
---@field private life integer
---@field private open table<string, integer> each trial's place in the run, by its key
---@field private sent integer packets
---@field private images_sent integer
local Share = {}
Share.__index = Share

---@param folder string
---@return table<integer, true> scored the trials that an earlier life has finished
local function finished_trials(folder)
  local scored = {}
  for _, name in ipairs(fs.list(folder) or {}) do
    local piece = layout.piece(name)
    if piece and piece.trial and piece.outcome ~= "error" then
      local archive = errors.must(fs.read(folder .. "/" .. name))
      scored[piece.trial] = scored[piece.trial] or packet.checksum(archive) == piece.checksum or nil
    end
  end
  return scored
end

---@param jobs sbx.Job[]
---@return sbx.Job[]
function Share:choose(jobs)
  local chosen = {}
  for _, job in ipairs(jobs) do
    local key = RunReader.trial_key(job.task.id, job.model, job.attempt)
    chosen[#chosen + 1] = self.open[key] and job or nil
  end
  return chosen
end

---Moves a try to the vault, and returns once it is safe there.
---@param result sbx.TrialResult
---@param run_folder string
---@param record table run.json
function Share:keep(result, run_folder, record)
  local folder = run_folder .. "/" .. result.folder
  local files, problem = fs.tree(folder, { max_bytes = packet.MOST_BYTES })
  local facts = {
    engine = record.engine,
    jobs = record.jobs,
    model_facts = record.model_facts,
    unenforced_limits = record.unenforced_limits,
    images = table.move(record.images, self.images_sent + 1, #record.images, 1, json.array()),
  }
  files = files
    or trees.new { ["left-out.txt"] = ("Its files were not kept: %s\n"):format(problem) }
  local archive = packet.pack { result = result, facts = facts, files = files }

  self.sent, self.images_sent = self.sent + 1, #record.images
  local trial = self.open[RunReader.trial_key(result.task, result.model, result.attempt)]
  local name =
    layout.packet_name(self.life, self.sent, trial, result.outcome, packet.checksum(archive))
  errors.must(core.write_file(self.folder .. "/" .. name, archive, { durable = true }))
  fs.remove(folder)
end

---@param home string
---@param manifest sbx.Manifest
---@param worker { number: integer, life: integer, folder: string }
---@return integer status
function Share.run(home, manifest, worker)
  local share = { folder = worker.folder, life = worker.life, open = {}, sent = 0, images_sent = 0 }
  local scored, done, is_needed = finished_trials(worker.folder), 0, {}
  for index, trial in manifest:trials() do
    if trial.worker == worker.number and scored[index] then
      done = done + 1
    elseif trial.worker == worker.number then
      share.open[RunReader.trial_key(trial.task, trial.model, trial.attempt)] = index
      is_needed[trial.task] = true
    end
  end
  if worker.life > 1 then
    log.line("Resuming, with %s done.", text.count(done, "trial"))
  end
  if not next(is_needed) then
    return 0
  end

  return load_suite(home, manifest, function(config, all_tasks, data)
    local tasks = {}
    for _, task in ipairs(all_tasks) do
      tasks[#tasks + 1] = is_needed[task.id] and task or nil
    end
    config.share, config.out = setmetatable(share, Share), home .. "/out"
    config.jobs, config.lent = config.jobs or manifest.record.jobs, manifest.lent
    function config.report(_, _, summary)
      local erred = summary:count "error"
      if erred > 0 then
        log.line("%s ended in an error.", text.count(erred, "trial"))
      end
    end
    return run.suite(config, tasks, data)
  end)
end

return Share
