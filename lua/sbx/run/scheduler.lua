-- Runs the trials side by side, tries again where that may help, and keeps each result.
local ErrorPolicy = require "sbx.run.error_policy"
local Progress = require "sbx.run.progress"
local RunWriter = require "sbx.results.writer"
local concurrent = require "sbx.util.concurrent"
local outcome = require "sbx.trial.result"

---@class sbx.Scheduler
---@field private config sbx.RunConfig
---@field private jobs sbx.Job[]
---@field private store sbx.RunWriter
---@field private images sbx.RunImages
---@field private summary sbx.Summary
---@field private progress sbx.Progress
---@field private error_policy sbx.ErrorPolicy
local Scheduler = {}
Scheduler.__index = Scheduler

local LONGEST_PAUSE = 60

---@param config sbx.RunConfig
---@param jobs sbx.Job[]
---@param store sbx.RunWriter
---@param images sbx.RunImages
---@param summary sbx.Summary
---@return sbx.Scheduler
function Scheduler.new(config, jobs, store, images, summary)
  return setmetatable({
    config = config,
    jobs = jobs,
    store = store,
    images = images,
    summary = summary,
    progress = Progress.new(config, summary, #jobs),
    error_policy = ErrorPolicy.new(config.max_errors),
  }, Scheduler)
end

---Every try gets its line, so that what it spent is on record whatever happens next.
---@private
---@param job sbx.Job
---@return sbx.TrialResult
function Scheduler:try(job)
  local player = job.model or self.config.agent.name
  self.store:set_aside(RunWriter.trial_folder(job.task.id, player, job.attempt))
  local result = outcome.of_trial(self.config, job, self.store, self.images)
  self.store:add_result(result)
  if job.last_error then
    self.summary:add_earlier_try(job.last_error)
    job.last_error = nil
  end
  return result
end

---@private
---@param job sbx.Job
function Scheduler:run_trial(job)
  self.error_policy:admit()
  self.progress:begin_trial()
  local known_reason = job.last_error and job.last_error.reason
  local result = self:try(job)
  for retry = 1, self.config.trial_retries do
    if not ErrorPolicy.is_worth_retrying(result) or self.error_policy:is_on() then
      break
    end
    job.last_error = result
    self.progress:retry_trial(result)
    concurrent.sleep(math.min(2 ^ (retry - 1), LONGEST_PAUSE))
    result = self:try(job)
  end
  self.summary:add(result)
  self.progress:end_trial(result)
  self.images:finish(job)
  self.error_policy:note(result, known_reason)
end

---Raises if the run is stopped or interrupted, or its folder cannot be written. The summary then
---holds every result that stands all the same.
function Scheduler:run()
  local _ <close> = concurrent.defer(function()
    for _, job in ipairs(self.jobs) do
      if job.last_error then
        self.summary:add(job.last_error)
      end
    end
  end)
  concurrent.together {
    function()
      concurrent.parallel(self.jobs, self.config.jobs, function(job)
        return self:run_trial(job)
      end)
    end,
    function()
      self.progress:display()
    end,
  }
end

return Scheduler
