-- A run from start to end: the checks that need no sandbox, the trials, and the closing table.
local Progress = require "sbx.run.progress"
local RunImages = require "sbx.run.images"
local Store = require "sbx.run.store"
local Summary = require "sbx.run.summary"
local concurrent = require "sbx.concurrent"
local discovery = require "sbx.model.discovery"
local engine = require "sbx.engine"
local errors = require "sbx.errors"
local log = require "sbx.log"
local outcome = require "sbx.run.outcome"
local plan = require "sbx.run.plan"
local record = require "sbx.run.record"
local scoreboard = require "sbx.run.scoreboard"
local text = require "sbx.text"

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
---@field model? sbx.ModelSettings
---@field attempts integer
---@field repairs integer
---@field jobs? integer
---@field limits sbx.Limits
---@field limit_origins table<string, string>
---@field settings sbx.Settings
---@field out? string

local NOT_A_MODEL = {
  oracle = "This is the oracle agent: it scores the suite's reference solutions, not a model.",
  noop = "This is the noop agent: it scores doing nothing, not a model.",
}

local UNFINISHED = {
  interrupted = "The run was interrupted; this covers its finished trials.",
  failed = "The run failed; this covers its finished trials.",
}

---@param config sbx.RunConfig
---@param facts sbx.core.EngineFacts
---@return integer
local function fitting_jobs(config, facts)
  return math.max(math.min(facts.cpus, facts.memory // config.limits.memory), 1)
end

---@param config sbx.RunConfig
---@param trials integer
---@param engine_name string
---@param store sbx.Store
local function print_opening(config, trials, engine_name, store)
  if config.oracle_by_default then
    log.line "No --model is given, so the oracle agent runs the suite's reference solutions."
  end
  log.line(
    "%s: %s with the %s agent, %d at a time on %s, into %s",
    config.suite.name,
    text.count(trials, "trial"),
    config.agent.name,
    math.min(config.jobs, trials),
    engine_name,
    store.path
  )
end

---@param config sbx.RunConfig
---@param jobs sbx.Job[]
---@param store sbx.Store
---@param images sbx.RunImages
---@param summary sbx.Summary
local function run_trials(config, jobs, store, images, summary)
  local progress = Progress.new(config, summary, #jobs)
  local function run_trial(job)
    progress:begin_trial()
    local result = outcome.of_trial(config, job, store, images)
    store:add_result(result)
    summary:add(result)
    progress:end_trial(result)
    images:finish(job)
  end
  concurrent.together {
    function()
      concurrent.parallel(jobs, config.jobs, run_trial)
    end,
    function()
      progress:display()
    end,
  }
end

---@param config sbx.RunConfig
---@param store sbx.Store
---@param summary sbx.Summary
---@param status string
local function print_closing(config, store, summary, status)
  local lines = { "", scoreboard.render(summary) }
  lines[#lines + 1] = NOT_A_MODEL[config.agent.name]
  if summary:count "error" > 0 then
    local count = text.count(summary:count "error", "trial")
    lines[#lines + 1] = ("Left out of the score: %s that ended in an error."):format(count)
  end
  lines[#lines + 1] = UNFINISHED[status]
  lines[#lines + 1] = ("Results: %s\n"):format(text.printable(store.path))
  io.stdout:write(table.concat(lines, "\n"))
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return integer errors how many trials ended in one
function run.suite(config, tasks, data)
  local images = RunImages.new(config)
  if config.out then
    Store.check_free(config.out)
  end
  if config.model then
    config.model.endpoint:check(config.models)
    config.model.facts = config.player.is_declared and discovery.ask(config.model, config.models)
      or nil
  end
  local facts = engine.session().facts
  config.jobs = config.jobs or fitting_jobs(config, facts)

  local jobs = plan.jobs(tasks, config)
  local summary = Summary.new(config, jobs)
  local run_json = record.new(config, facts, tasks, data)
  local store = Store.create(config.out or Store.default_path(config.suite.name, facts.run))
  store:write_json("run.json", run_json)
  images:announce_to(function(image)
    record.add_image(run_json, image)
    store:write_json("run.json", run_json)
  end)
  if config.settings.ephemeral then
    images:expect(jobs)
  end

  print_opening(config, #jobs, facts.name, store)
  local finished, failure = xpcall(run_trials, errors.traced, config, jobs, store, images, summary)
  local status = "finished"
  if not finished then
    status = errors.is(failure, "cancelled") and "interrupted" or "failed"
  end
  local measured, mistake = xpcall(summary.add_metrics, errors.traced, summary)
  print_closing(config, store, summary, status)
  record.finish(run_json, status)
  store:write_json("summary.json", { format = Store.FORMAT, status = status, rows = summary.rows })
  store:write_json("run.json", run_json)
  if not finished or not measured then
    error(failure or mistake)
  end
  return summary:count "error"
end

return run
