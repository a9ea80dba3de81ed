-- One turn's work, graded. Runs and regradings both come this way.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local suites = require "sbx.suite"

local grading = {}

---Calls the suite's grader, on the clock of grading.
---@param state sbx.TrialState
---@param name string
---@param grader function
---@return sbx.Verdict
local function ask_suite(state, name, grader, ...)
  local started = core.now()
  local _ <close> = concurrent.defer(function()
    state.grading_seconds = state.grading_seconds + core.now() - started
  end)
  return suites.check_verdict(grader(...), name)
end

---@param trial sbx.Trial
---@param state sbx.TrialState
---@param number integer the turn's
---@param verdict sbx.Verdict
---@return sbx.Verdict
---@return boolean is_final no repair turn could better it
local function conclude(trial, state, number, verdict)
  table.insert(state.turns, { score = verdict.score, reason = verdict.reason })
  trial:log(suites.show_verdict(verdict, number))
  return verdict, verdict.skipped or verdict.score == 1
end

---Grades a submission with the suite's `grade`.
---@param trial sbx.Trial
---@param state sbx.TrialState
---@param number integer the turn's
---@param submission? sbx.Submission
---@param problem? string why there is none
---@return sbx.Verdict
---@return boolean is_final
function grading.turn(trial, state, number, submission, problem)
  local verdict = submission
      and ask_suite(state, "grade", state.setup.suite.grade, trial.task, submission, trial)
    or {
      score = 0,
      reason = "bad_submission",
      feedback = problem and "Your work could not be collected: " .. problem,
      details = { problem = problem },
    }
  return conclude(trial, state, number, verdict)
end

---Grades the sandbox itself, whose commands meanwhile go into the grader's log.
---@param trial sbx.Trial
---@param state sbx.TrialState
---@param number integer the turn's
---@param box sbx.Sandbox
---@param verify fun(box: sbx.Sandbox): sbx.Verdict
---@return sbx.Verdict
---@return boolean is_final
function grading.live_turn(trial, state, number, box, verify)
  local _ <close> = state.sandboxes:log_commands(box)
  local graded, outcome = xpcall(ask_suite, errors.traced, state, "verify", verify, box)
  if not graded then
    local failure = outcome --[[@as sbx.Error]]
    -- Making a user may be the agent's task, but not in a sandbox that `verify` fails to open.
    if failure.code ~= "unknown_user" or state.sandboxes.has_refused then
      error(failure)
    end
    outcome = { score = 0, reason = failure.code, details = { problem = failure.message } }
  end
  return conclude(trial, state, number, outcome)
end

return grading
