-- One turn's submission, graded. Runs and regradings both come this way.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local suites = require "sbx.suite"

local grading = {}

---@param trial sbx.Trial
---@param state sbx.TrialState
---@param submission sbx.Submission
---@return sbx.Verdict
local function ask_suite(trial, state, submission)
  local started = core.now()
  local _ <close> = concurrent.defer(function()
    state.grading_seconds = state.grading_seconds + core.now() - started
  end)
  return suites.check_verdict(state.setup.suite.grade(trial.task, submission, trial), "grade")
end

---@param trial sbx.Trial
---@param state sbx.TrialState
---@param number integer the turn's
---@param submission? sbx.Submission
---@param problem? string why there is none
---@return sbx.Verdict
---@return boolean is_final no repair turn could better it
function grading.turn(trial, state, number, submission, problem)
  local verdict = submission and ask_suite(trial, state, submission)
    or {
      score = 0,
      reason = "bad_submission",
      feedback = problem and "Your work could not be collected: " .. problem,
      details = { problem = problem },
    }
  table.insert(state.turns, { score = verdict.score, reason = verdict.reason })
  trial:log(suites.show_verdict(verdict, number))
  return verdict, verdict.skipped or verdict.score == 1
end

return grading
