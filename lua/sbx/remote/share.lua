-- A worker's share of a run: the trials of its own that have no score yet, run from the bundle.
local RunReader = require "sbx.results.reader"
local Spec = require "sbx.run.spec"
local bundle = require "sbx.remote.bundle"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local packet = require "sbx.remote.packet"
local plan = require "sbx.run.plan"
local run = require "sbx.run"
local scripts = require "sbx.suite.script"
local setups = require "sbx.run.setup"
local task_lists = require "sbx.suite.tasks"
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

---A suite's own hash is trusted over its tasks' content, as it is on resuming.
---@param manifest sbx.Manifest
---@param loaded sbx.Task[]
---@param chosen sbx.Task[]
---@param data sbx.DataFacts
---@param root string the mirror's
local function check_tasks(manifest, loaded, chosen, data, root)
  local call = manifest.call
  local is_same = task_lists.fingerprint(chosen, root) == call.tasks_hash
  if call.has_excerpt and not is_same then
    errors.usage "the suite's excerpt does not give the same tasks as its whole data"
  elseif not call.has_excerpt and data.hash ~= task_lists.fingerprint(loaded) then
    is_same = json.encode(data.hash) == json.encode(manifest.record.data.hash)
  end
  if not is_same then
    errors.usage "its tasks there differ from those at the launch"
  end
end

---@param call sbx.BundledCall
---@param mirrored fun(path: string): string
---@return sbx.Given
local function given_in_mirror(call, mirrored)
  local function moved(key, value)
    if type(value) ~= "table" then
      return call.paths[("%s=%s"):format(key, value)] and mirrored(value) or value
    end
    local values = {}
    for position, member in ipairs(value) do
      values[position] = moved(key, member)
    end
    return values
  end
  local given = {}
  for _, part in ipairs(Spec.PARTS) do
    given[part] = {}
    for key, value in pairs(call.given[part]) do
      given[part][key] = moved(key, value)
    end
  end
  return given
end

---Loads the run from an unpacked bundle, and makes sure that it is the one that was launched.
---@param home string where the bundle is
---@param manifest sbx.Manifest
---@return sbx.Setup
---@return sbx.Task[]
---@return sbx.DataFacts
function Share.load(home, manifest)
  local call, root, recorded = manifest.call, home .. "/" .. bundle.MIRROR, manifest.record
  local function mirrored(path)
    return path:find "^/" and root .. path or path
  end
  core.suite_folder = mirrored(call.shipped) .. "/suites"
  core.agent_folder = mirrored(call.shipped) .. "/agents"
  task_lists.data_is_excerpt = call.has_excerpt
  errors.must(core.enter_folder(mirrored(call.folder)))

  local script, given = mirrored(call.script), given_in_mirror(call, mirrored)
  local suite = scripts.run_main(script, (Spec.show(given)), home .. "/" .. bundle.PROGRAM)
  local agent, config =
    setups.find_agent(given.settings), { suites = {}, base_images = {}, models = call.models }
  local spec = Spec.new(given, config, script, suite, agent)
  -- The limits are the launcher's, whose config file and variables a worker lacks.
  spec = spec:with {
    limits = recorded.limits,
    limit_origins = recorded.limit_origins,
    jobs = spec.jobs or recorded.jobs,
    out = home .. "/out",
  }
  if recorded.task_limits then
    function suite.limits(task)
      return recorded.task_limits[task.id]
    end
  end
  local setup = setups.new(spec, suite, agent)
  local loaded, data = plan.tasks(spec, suite)
  local chosen = plan.tasks_by_id(loaded, recorded.tasks, function(id)
    errors.usage("it has no task '%s' there", id)
  end)
  check_tasks(manifest, loaded, chosen, data, root)
  return setup, chosen, data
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

  local setup, all_tasks, data = Share.load(home, manifest)
  local tasks = {}
  for _, task in ipairs(all_tasks) do
    if is_needed[task.id] then
      table.insert(tasks, task)
    end
  end
  local ending = run.suite(setup, tasks, data, {
    prebuilt = manifest.lent,
    includes = function(job)
      return share.open[RunReader.trial_key(job.task.id, job.model, job.attempt)]
    end,
    on_result = function(...)
      Share.keep(share, ...)
    end,
  })
  local erred = ending.summary:count "error"
  if erred > 0 then
    log.line("%s ended in an error.", text.count(erred, "trial"))
  end
  return erred > 0 and 1 or 0
end

return Share
