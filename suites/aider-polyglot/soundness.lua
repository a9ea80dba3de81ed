-- An exercise that its own reference fails is broken: an error, and not the model's failure.
local grading = require "aider-polyglot.grading"

local soundness = {}

-- A leaner solution might fit the limit that the reference does not.
local LIMITS = { tests_timed_out = true, tests_out_of_memory = true, tests_filled_disk = true }

---For each run's options, the languages and task ids that have been seen to pass.
---@type table<table, table<string, true>>
local passed_in = setmetatable({}, { __mode = "k" })

---@param trial sbx.Trial
---@return table<string, true>
local function known_sound(trial)
  passed_in[trial.options] = passed_in[trial.options] or {}
  return passed_in[trial.options]
end

---@param task polyglot.Task
---@param trial sbx.Trial
local function note_pass(task, trial)
  local sound = known_sound(trial)
  sound[task.language], sound[task.id] = true, true
end

---@param task polyglot.Task
---@param trial sbx.Trial
---@param reason? string why the model's solution failed
local function try_reference(task, trial, reason)
  local grader <close> = trial:sandbox { cwd = task.folder }
  local run = grading.test(task, task.reference, grader, trial.options.test_timeout)
  if not run.fault then
    note_pass(task, trial)
  elseif not LIMITS[run.fault] or run.fault == reason then
    local message = "the reference solution of %s does not pass (%s):\n%s"
    trial:abort("broken_exercise", message:format(task.id, run.fault, run.output))
  end
end

---Before a model is paid, one exercise of the language must have passed.
---@param task polyglot.Task
---@param trial sbx.Trial
function soundness.check_toolchain(task, trial)
  if not known_sound(trial)[task.language] then
    try_reference(task, trial)
  end
end

---A failure stands only on an exercise that can be passed.
---@param task polyglot.Task
---@param trial sbx.Trial
---@param verdict sbx.Verdict
function soundness.check_verdict(task, trial, verdict)
  if verdict.score == 1 then
    note_pass(task, trial)
  elseif not known_sound(trial)[task.id] then
    try_reference(task, trial, verdict.reason)
  end
end

return soundness
