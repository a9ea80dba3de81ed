-- What a task's tests do without a patch. It shows a broken task, and the tests to expect.
local graders = require "patcheval.graders"
local pytest = require "patcheval.pytest"
local sbx = require "sbx"

local baseline = {}

---@alias patcheval.Baseline table<patcheval.Grader, patcheval.TestRun>

---@class patcheval.Fault
---@field message string
---@field may_pass boolean a busy host could have caused it

local PYTEST_REFUSALS = { [4] = "pytest refuses its arguments", [5] = "pytest finds no tests" }
local SHOWN_OUTPUT = 2000

---@type table<patcheval.Task, patcheval.Baseline>
local known = setmetatable({}, { __mode = "k" })

---Tests that cannot import what the fix is to add have started, and failed.
---@param task patcheval.Task
---@param run patcheval.TestRun of the hidden tests
---@return string?
function baseline.why_tests_cannot_start(task, run)
  local finding = run.finding
  local has_failures = finding.tests and finding.tests.failed > 0
  if has_failures or finding.output:find "while loading conftest" then
    return nil
  elseif finding.exit_code == 126 or finding.exit_code == 127 then
    return "a program is missing or cannot be run"
  elseif finding.output:find "^%S*python[%d.]*: No module named" then
    return "their runner is not installed"
  elseif run.report or pytest.is_run_by(task.fail_to_pass_command) then
    return PYTEST_REFUSALS[finding.exit_code]
  end
end

---@param report? patcheval.Report
---@return boolean
local function has_failed_test(report)
  for test, outcome in pairs(report and report.outcomes or {}) do
    if outcome == "failed" and report and not report.unloaded[test] then
      return true
    end
  end
  return false
end

---@param what string
---@param finding patcheval.Finding
---@return patcheval.Fault
local function fault(what, finding)
  local ending = finding.problem and (" (%s)"):format((finding.problem:gsub("_", " "))) or ""
  local output = sbx.text.clip(finding.output, SHOWN_OUTPUT)
  return {
    message = ("the task is broken: %s%s\n%s"):format(what, ending, output),
    may_pass = finding.problem == "timed_out",
  }
end

---@param task patcheval.Task
---@param before patcheval.Baseline
---@param grader patcheval.Grader
---@param open patcheval.Opener
---@return patcheval.TestRun? run nil if the task has no reference fix
function baseline.with_reference(task, before, grader, open)
  local run = before[grader]
  if task.reference and not run.with_reference then
    run.with_reference = graders.run(task, grader, task.reference, open)
  end
  return run.with_reference
end

---@param task patcheval.Task
---@param before patcheval.Baseline
---@param open patcheval.Opener
---@return patcheval.Fault?
local function find_fault(task, before, open)
  local hidden, old = before.fail_to_pass, before.regression
  if old.finding.problem then
    -- An old test may show the bug too.
    local fixed = baseline.with_reference(task, before, "regression", open)
    if not fixed or fixed.finding.problem then
      return fault("its old tests do not pass without a patch", old.finding)
    end
    old.expected = fixed.report
  end
  if not hidden.finding.problem then
    return fault("its hidden tests pass without a patch", hidden.finding)
  elseif has_failed_test(hidden.report) then
    return nil
  end

  -- No test is known to have run. That may be the bug, which the reference fix would show.
  local fixed = baseline.with_reference(task, before, "fail_to_pass", open)
  if fixed and fixed.finding.problem then
    return fault("its hidden tests fail with the reference fix", fixed.finding)
  elseif fixed then
    hidden.expected = fixed.report
    return nil
  end
  local obstacle = baseline.why_tests_cannot_start(task, hidden)
  return obstacle and fault("its hidden tests cannot start, since " .. obstacle, hidden.finding)
end

---A sound task's is kept for its other trials.
---@param task patcheval.Task
---@param open patcheval.Opener
---@return patcheval.Baseline? baseline nil if the task is broken
---@return patcheval.Fault fault
function baseline.of(task, open)
  local found
  if not known[task] then
    local before = graders.run_both(task, "", open)
    found = find_fault(task, before, open)
    if not found then
      known[task] = before
    end
  end
  return known[task], found --[[@as patcheval.Fault]]
end

return baseline
