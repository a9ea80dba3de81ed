-- Grades a run's saved submissions again. The run changes only once every verdict is in.
local Ledger = require "sbx.run.regrade_ledger"
local RunImages = require "sbx.run.images"
local RunReader = require "sbx.results.reader"
local Summary = require "sbx.results.summary"
local capacity = require "sbx.run.capacity"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local models = require "sbx.run.models"
local plan = require "sbx.run.plan"
local record = require "sbx.results.record"
local scoreboard = require "sbx.results.table"
local scripts = require "sbx.suite.script"
local text = require "sbx.util.text"
local turns = require "sbx.run.regrade_turns"

---@class sbx.Regrading
---@field private config sbx.RunConfig
---@field private run sbx.RunReader
---@field private store sbx.RunWriter
---@field private images sbx.RunImages
---@field private ledger sbx.Ledger
---@field private basis table
---@field private jobs sbx.Job[] all of the run's
---@field private cases sbx.Case[]
---@field private left table<string, integer> how many trials stay as they are, by the cause
---@field private done integer
local Regrading = {}
Regrading.__index = Regrading

---A trial to grade again.
---@class sbx.Case
---@field key string
---@field job sbx.Job
---@field result sbx.TrialResult
---@field history sbx.History

local CHANGES_SHOWN = 40

---@param config sbx.RunConfig
---@param run sbx.RunReader
---@return sbx.Task[]
---@return sbx.DataFacts
local function recorded_tasks(config, run)
  local all, data = plan.load_tasks(config.suite, config.options)
  local by_id, tasks = {}, {}
  for _, task in ipairs(all) do
    by_id[task.id] = task
  end
  for position, id in ipairs(run.record.tasks) do
    tasks[position] = by_id[id]
      or errors.usage("cannot regrade %s: the suite no longer has the task '%s'", run.path, id)
  end
  return tasks, data
end

---What the run itself made of a trial, which is kept through any number of regradings.
---@param result sbx.TrialResult
---@return table
local function original_of(result)
  return json.get("table", result, "regraded", "original")
    or {
      outcome = result.outcome,
      score = result.score,
      reason = result.reason,
      turns = result.turns,
      error = result.error,
    }
end

---@private
function Regrading:find_cases()
  local job_of = {}
  for _, job in ipairs(self.jobs) do
    job_of[RunReader.trial_key(job.task.id, job.model, job.attempt)] = job
  end
  self.run:each_result(function(result, stands, key)
    local job = job_of[key] or self.run:refuse_stray(result)
    if stands then
      local history, obstacle = turns.history(self.run, result.folder, original_of(result))
      self.cases[#self.cases + 1] = history
        and { key = key, job = job, result = result, history = history }
      if obstacle then
        self.left[obstacle] = (self.left[obstacle] or 0) + 1
      end
    end
  end)
  if #self.cases == 0 then
    local causes = next(self.left) and text.sorted_keys(self.left) or { "it has no results" }
    errors.usage("%s has nothing to grade again: %s", self.run.path, table.concat(causes, "; "))
  end
end

---@param config sbx.RunConfig
---@param run sbx.RunReader
---@param store sbx.RunWriter
---@return sbx.Regrading
function Regrading.new(config, run, store)
  local tasks, data = recorded_tasks(config, run)
  local self = { config = config, run = run, store = store, cases = {}, left = {}, done = 0 }
  setmetatable(self, Regrading)
  self.jobs, self.images = plan.jobs(tasks, config), RunImages.new(config)
  self:find_cases()
  self.basis = {
    suite_hash = scripts.hash(config.script, run.path),
    data_hash = data.hash,
    options = record.without_secrets(config.options),
    limits = config.limits,
    judge = record.of_judge(config.judge),
    version = core.version,
  }
  if json.encode(data.hash) ~= json.encode(run.record.data.hash) then
    log.line "The suite's data has changed since the run, and today's is used."
  end
  return self
end

---@param result sbx.TrialResult
---@return string
local function name_of(result)
  local model = result.model ~= json.null and " by " .. result.model or ""
  return text.line(("%s%s, attempt %s"):format(result.task, model, result.attempt), 200)
end

---@param result sbx.TrialResult
---@return string
local function standing(result)
  local is_partial = result.outcome == "fail" and result.score > 0
  return is_partial and ("fail (%.3g)"):format(result.score) or result.outcome
end

---@private
---@param case sbx.Case
---@return sbx.TrialResult
function Regrading:grade(case)
  local old, folder = case.result, self.ledger:clear_folder(case.job, self.config.agent.name)
  local state = { config = self.config, job = case.job, store = self.store, images = self.images }
  state.folder, state.boxes, state.monitors, state.turns = folder, {}, {}, json.array()
  state.dockerfiles = {}
  local new = json.decode(json.encode(old))
  new.regraded = { folder = folder, original = original_of(old) }
  turns.grade(state, case.history, new)
  return new
end

---A score is never traded for an error: a resumed run would pay the model for that trial again.
---@private
---@param case sbx.Case
function Regrading:settle(case)
  local graded, result = xpcall(self.grade, errors.traced, self, case)
  if not graded then
    local failure = result --[[@as sbx.Error]]
    if failure.code == "cancelled" or failure.code == "usage" then
      error(failure)
    end
    log.line("%s cannot be graded: %s", name_of(case.result), failure.message)
    if case.result.outcome ~= "error" then
      error(failure)
    end
    result = case.result
  end
  self.ledger:put(case.key, result)
  self.images:finish(case.job)
  self.done = self.done + 1
  log.line("[%d/%d] %-7s %s", self.done, #self.cases, result.outcome, name_of(result))
end

---@private
function Regrading:grade_all()
  local waiting, jobs, facts = {}, {}, engine.session().facts
  for _, case in ipairs(self.cases) do
    if not self.ledger:get(case.key) then
      waiting[#waiting + 1], jobs[#jobs + 1] = case, case.job
    end
  end
  self.done = #self.cases - #waiting
  if self.done > 0 then
    local message = "Going on, with %s graded; remove %s/%s to start afresh."
    log.line(message, text.count(self.done, "trial"), self.run.path, self.ledger.folder)
  end
  self.images:announce_to(function() end)
  if self.config.settings.ephemeral then
    self.images:expect(jobs)
  end
  local fitting = facts.cpus == 0 and capacity.JOBS_ON_A_CLUSTER
    or math.max(math.min(facts.cpus, facts.memory // self.config.limits.memory), 1)
  concurrent.parallel(waiting, self.config.jobs or fitting, function(case)
    return self:settle(case)
  end)
end

---Whether the model would have had another turn after this verdict.
---@private
---@param new sbx.TrialResult
---@return boolean
function Regrading:leaves_repairs(new)
  return new.outcome == "fail" and not new.error and #new.turns <= self.config.repairs
end

---An error that would become such a failure stays, so that --resume gives the model its turns.
---@private
---@param old sbx.TrialResult
---@param new sbx.TrialResult
---@return boolean
function Regrading:stays_an_error(old, new)
  return old.outcome == "error" and self:leaves_repairs(new)
end

---@private
---@return sbx.Summary
function Regrading:commit()
  local summary, lines, group_of = Summary.new(self.config, self.jobs), {}, {}
  for _, job in ipairs(self.jobs) do
    group_of[job.task.id] = job.group
  end
  self.run:each_result(function(result, stands, key)
    local new = stands and self.ledger:get(key)
    if new and not self:stays_an_error(result, new) then
      result = new
    end
    result.group = group_of[result.task]
    lines[#lines + 1] = json.encode(result) .. "\n"
    summary[stands and "add" or "add_earlier_try"](summary, result)
  end)
  summary:add_metrics()

  local run_json, entry = self.run.record, self.basis
  entry.folder, entry.finished_at = self.ledger.folder, os.date "!%Y-%m-%dT%H:%M:%SZ"
  entry.unenforced_limits = json.array(engine.session().facts.unenforced)
  run_json.regrades = json.get("table", run_json, "regrades") or {}
  table.insert(run_json.regrades, entry)
  local totals = { format = RunReader.FORMAT, status = run_json.status, rows = summary.rows }
  self.ledger:commit(table.concat(lines), run_json, run_json.status ~= "running" and totals or nil)
  return summary
end

---What changed, in lines for the user.
---@private
---@return string[] lines
---@return integer errors the trials that the grader still cannot grade
function Regrading:changes()
  local lines, changed, unrepaired, erring, owed = {}, 0, 0, 0, 0
  for _, case in ipairs(self.cases) do
    local old, new = case.result, assert(self.ledger:get(case.key))
    if self:stays_an_error(old, new) then
      new, owed = old, owed + 1
    elseif new.outcome == "error" then
      erring = erring + 1
    elseif old.outcome ~= new.outcome or old.score ~= new.score then
      changed = changed + 1
      local line = ("  %s: %s, and now %s"):format(name_of(old), standing(old), standing(new))
      lines[#lines + 1] = changed <= CHANGES_SHOWN and line or nil
    end
    unrepaired = unrepaired + (self:leaves_repairs(new) and not case.history.cut_off and 1 or 0)
  end
  local opening = "Graded again: %s, of which %d changed."
  table.insert(lines, 1, opening:format(text.count(#self.cases - erring - owed, "trial"), changed))
  self.left["the grader raised an error again"] = erring > 0 and erring or nil
  self.left["repair turns are owed, which --resume gives"] = owed > 0 and owed or nil
  for _, cause in ipairs(text.sorted_keys(self.left)) do
    local trials = text.count(self.left[cause], "trial")
    table.insert(lines, ("Left as before: %s, since %s."):format(trials, cause))
  end
  if unrepaired > 0 then
    local message = "Failing with repair turns that the model never got: %s."
    table.insert(lines, message:format(text.count(unrepaired, "trial")))
  end
  return lines, erring
end

---@return boolean clean whether the grader raised no error
function Regrading:carry_out()
  models.prepare_judge(self.config)
  engine.session()
  self.ledger = Ledger.open(self.store, self.basis)
  local finished, failure = xpcall(self.grade_all, errors.traced, self)
  if not finished then
    log.line "The run is as it was. Give the same command to go on."
    error(failure)
  end
  local lines, erring = self:changes()
  local summary = self:commit()
  local before = text.printable(("%s/%s/before"):format(self.run.path, self.ledger.folder))
  table.insert(lines, ("The old results: %s\n"):format(before))
  io.stdout:write("\n", scoreboard.render(summary), "\n", table.concat(lines, "\n"))
  return erring == 0
end

return Regrading
