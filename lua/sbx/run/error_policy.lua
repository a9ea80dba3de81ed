-- Judges errors: which are worth another try, and when they should stop the run.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"

---@class sbx.ErrorPolicy
---@field private limit integer errors in a row; 0 for any number
---@field private streak integer
---@field private in_streak table<string, true> tasks
---@field private last? { code: string, message: string }
---@field private few integer tasks whose sandboxes must fail to open for all to be thought to
---@field private unopened integer tasks whose sandboxes did
---@field private has_scored? boolean
---@field private running integer
---@field private changed sbx.core.Condition
local ErrorPolicy = {}
ErrorPolicy.__index = ErrorPolicy

---How far an error's cause reaches. One that is not listed may be its task's own.
---@type table<string, "nothing"|"run"|"fatal">
local REACH = {
  -- These leave the other trials as likely to work as they were.
  trial_cancelled = "nothing",
  bad_install = "nothing",
  build_failed = "nothing",
  no_image = "nothing",
  no_registry = "nothing",
  content_filter = "nothing",
  -- No task can cause these, though they may pass.
  provider_unavailable = "run",
  no_engine = "run",
  disk_full = "run",
  -- These last until a person acts.
  provider_denied = "fatal",
  usage = "fatal",
}

local LASTING = { disk_full = true, context_window = true, unsupported = true }

---One such failure may be the model's doing, but not trial after trial.
local SUSPECT = {
  refused = { code = "refused", message = "the provider refused the agent; see gateway.log" },
  empty_reply = { code = "empty_reply", message = "the model kept replying with nothing" },
}

local CAUSE_SHOWN = 600
local FEW_TASKS = 3

---@param limit integer
---@param jobs sbx.Job[]
---@return sbx.ErrorPolicy
function ErrorPolicy.new(limit, jobs)
  local tasks, count = {}, 0
  for _, job in ipairs(jobs) do
    if not tasks[job.task] then
      tasks[job.task], count = true, count + 1
    end
  end
  return setmetatable({
    limit = limit,
    streak = 0,
    in_streak = {},
    few = math.min(count, FEW_TASKS),
    unopened = 0,
    running = 0,
    changed = core.condition(),
  }, ErrorPolicy)
end

---@param why string
---@param failure { message: string }
local function stop(why, failure)
  local message = ("%s: %s"):format(why, text.line(failure.message, CAUSE_SHOWN))
  error(errors.new("stopped", "infrastructure", message))
end

---@private
---@return string? why no more trials should start
function ErrorPolicy:objection()
  if self.limit == 0 then
    return nil
  elseif self.streak >= self.limit then
    return ("stopped after %s in a row"):format(text.count(self.streak, "error"))
  elseif not self.has_scored and self.unopened >= self.few then
    return "stopped, since no trial has been able to open its sandboxes"
  end
end

---The provider's errors have had their retries, and an image that failed is not made again.
---@param result sbx.TrialResult
---@return boolean
function ErrorPolicy:is_worth_retrying(result)
  local failure = result.outcome == "error" and result.error
  if not failure or failure.blame ~= "infrastructure" or self:objection() then
    return false
  end
  local code = failure.code
  return not (code:find "^provider_" or LASTING[code] or REACH[code] == "nothing")
end

---Lets a trial start, or raises `stopped`. Errors come sooner than results do, so the trials that
---are under way are heard out first.
function ErrorPolicy:admit()
  while self:objection() and self.running > 0 do
    errors.must(self.changed:wait())
  end
  local objection = self:objection()
  if objection then
    stop(objection, self.last)
  end
  self.running = self.running + 1
end

---Takes in how an admitted trial ended. Raises `stopped` if no other can end well.
---@param result sbx.TrialResult
---@param known_reason? any why the trial erred before the run was resumed
---@param could_not_open boolean
function ErrorPolicy:note(result, known_reason, could_not_open)
  self.running = self.running - 1
  self.changed:signal()
  local failure = result.outcome == "error" and result.error
    or result.outcome == "fail" and SUSPECT[result.reason]
  if not failure then
    if result.outcome ~= "skipped" then
      self.streak, self.in_streak, self.has_scored = 0, {}, true
    end
    return
  end
  local reach = REACH[failure.code]
  local is_news = not self.in_streak[result.task] and failure.code ~= known_reason
  if reach == "fatal" then
    stop("stopped, since no trial can get past this", failure)
  elseif reach == "run" or not reach and is_news then
    self.streak, self.in_streak[result.task], self.last = self.streak + 1, true, failure
    if could_not_open then
      self.unopened = self.unopened + 1
    end
  end
end

return ErrorPolicy
