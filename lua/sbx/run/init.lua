-- A run from start to end: the checks that need no sandbox, the trials, and the closing table.
local RunImages = require "sbx.run.images"
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local Scheduler = require "sbx.run.scheduler"
local Summary = require "sbx.results.summary"
local backlog = require "sbx.run.backlog"
local capacity = require "sbx.run.capacity"
local closing = require "sbx.run.closing"
local differences = require "sbx.run.differences"
local dockerfiles = require "sbx.run.dockerfiles"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local models = require "sbx.run.models"
local plan = require "sbx.run.plan"
local record = require "sbx.results.record"
local text = require "sbx.util.text"

local run = {}

---@class sbx.RunConfig
---@field suite sbx.Suite
---@field script string
---@field folder string the script's, where the paths of its recipes start
---@field options table the suite's own flags, with `data` and `seed`
---@field choice sbx.Choice
---@field player sbx.Agent
---@field agent sbx.AgentSettings
---@field oracle_by_default boolean no agent and no model was named
---@field models string[] empty for an agent that uses none
---@field model_entries table<string, sbx.ModelEntry> as the config file has them
---@field served? table<string, sbx.Model> the models, unless the agent reaches them by itself
---@field judge? sbx.Model
---@field endpoint? sbx.Endpoint the one that the flags name, if any model is there
---@field sampling? table as the flags give it
---@field budgets? sbx.Budgets
---@field attempts integer
---@field repairs integer
---@field jobs? integer
---@field limits sbx.Limits
---@field limit_origins table<string, string>
---@field settings sbx.Settings
---@field out? string
---@field trial_retries integer
---@field max_errors integer
---@field program? string how sbx-lua itself was called
---@field command? sbx.RecordedCommand
---@field report? fun(config: sbx.RunConfig, path: string, ...) in place of the closing table
---@field share? sbx.Share the part of a detached run that this worker has
---@field lent? sbx.LentImages the tasks' images, if the launch of that run has made them
---@field resumed? { store: sbx.RunWriter, folder: sbx.RunReader } the run to go on with

---@alias sbx.RunStatus "running"|"finished"|"stopped"|"interrupted"|"failed"

local STATUS_OF_CODE = { stopped = "stopped", disk_full = "stopped", cancelled = "interrupted" }

---@param config sbx.RunConfig
---@param trials integer
---@param facts sbx.core.EngineFacts
---@param store sbx.RunWriter
local function print_opening(config, trials, facts, store)
  local at_once = math.min(config.jobs, trials) --[[@as integer]]
  if config.oracle_by_default then
    log.line "No --model is given, so the oracle agent runs the suite's reference solutions."
  elseif config.player.uses_model and #config.models == 0 and not config.agent.access.network then
    log.line("No --model is given, so the %s agent runs without one.", config.agent.name)
  end
  log.line(
    "%s: %s with the %s agent, %d at a time on %s, into %s",
    config.suite.name,
    text.count(trials, "trial"),
    config.agent.name,
    at_once,
    facts.name,
    store.path
  )
  local warning = config.suite.image and capacity.warning(at_once, config.limits, facts)
  if warning then
    log.line(warning)
  end
end

---@param earlier table the record that is resumed
---@param run_json table
---@param done integer
---@param ending sbx.ResultsEnding
local function print_resuming(earlier, run_json, done, ending)
  log.line("Resuming, with %s done.", text.count(done, "trial"))
  if ending.torn then
    log.line "The last line of results.jsonl was half written, so its trial runs again."
  end
  local was, is = earlier.endpoint, run_json.endpoint
  if was and is and was.base_url ~= is.base_url then
    log.line("The endpoint was %s, and is now %s.", was.base_url, is.base_url)
  end
end

---Saves how the run ended. It raises the run's own failure first, since a full disk causes both.
---@param config sbx.RunConfig
---@param store sbx.RunWriter
---@param run_json table
---@param summary sbx.Summary
---@param failure? sbx.Error
local function close(config, store, run_json, summary, failure)
  local status = failure and (STATUS_OF_CODE[failure.code] or "failed") or "finished"
  local measured, mistake = xpcall(summary.add_metrics, errors.traced, summary)
  record.finish(run_json, status, failure and status == "stopped" and failure.message or nil)
  local saved, unsaved = xpcall(function()
    local totals = { format = RunReader.FORMAT, status = status, rows = summary.rows }
    store:write_json("summary.json", totals)
    store:write_json("run.json", run_json)
  end, errors.traced)
  local report = config.report or closing.print
  report(config, store.path, summary, status)
  if failure or not measured or not saved then
    error(failure or mistake or unsaved)
  end
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return boolean clean whether no trial ended in an error
function run.suite(config, tasks, data)
  local images, resumed = RunImages.new(config), config.resumed
  local run_json, jobs = record.new(config, tasks, data), plan.jobs(tasks, config)
  local share = config.share
  jobs = share and share:choose(jobs) or jobs
  local summary, ending = Summary.new(config, jobs), nil
  if resumed then
    differences.refuse(resumed.folder.path, differences.of_records(resumed.folder.record, run_json))
    local relied_on
    jobs, ending, relied_on = backlog.of(jobs, resumed.folder, summary)
    differences.refuse(resumed.folder.path, dockerfiles.changes(relied_on, config.script))
  elseif config.out then
    RunWriter.check_free(config.out)
  end
  if #jobs > 0 then
    models.prepare(config)
  end
  local facts = engine.session().facts
  config.jobs = config.jobs or capacity.jobs(config.limits, facts)

  local store = resumed and resumed.store
    or RunWriter.create(config.out or RunWriter.default_path(config.suite.name, facts.run))
  record.start(run_json, config, facts, store.path)
  if resumed and ending then
    print_resuming(resumed.folder.record, run_json, summary:count "planned" - #jobs, ending)
    record.continue(run_json, resumed.folder.record)
    store:reopen(ending)
  end
  store:write_json("run.json", run_json)
  images:announce_to(function(image)
    record.add_image(run_json, image)
    store:write_json("run.json", run_json)
  end)
  store:announce_to(share and function(result)
    share:keep(result, store.path, run_json)
  end)
  if config.settings.ephemeral then
    images:expect(jobs)
  end

  if #jobs > 0 then
    print_opening(config, #jobs, facts, store)
  end
  local scheduler = Scheduler.new(config, jobs, store, images, summary)
  local _, failure = xpcall(scheduler.run, errors.traced, scheduler)
  close(config, store, run_json, summary, failure)
  return summary:count "error" == 0
end

return run
