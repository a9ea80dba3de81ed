-- From what the tests do with a patch and without it, to a verdict.
local baseline = require "patcheval.baseline"
local cheats = require "patcheval.cheats"
local graders = require "patcheval.graders"
local patches = require "patcheval.patch"
local pytest = require "patcheval.pytest"
local sbx = require "sbx"

local grading = {}

---Why a run that looks like a pass is none. What a test does in a passing run of the task's own
---code is no fault: a script may put up with a failure, and a fix may take a test away.
---@param task patcheval.Task
---@param report? patcheval.Report
---@param unpatched patcheval.TestRun
---@param changed string[] paths
---@param with_reference fun(): patcheval.TestRun?
---@return string? problem
---@return string? test
local function compare(task, report, unpatched, changed, with_reference)
  local known = unpatched.expected or unpatched.report
  if not report then
    return known and "not_run"
  end
  local patched = unpatched.expected and assert(patches.paths(task.reference)) or {}
  table.move(changed, 1, #changed, #patched + 1, patched)
  local faults = pytest.faults(report, unpatched.report, known, patched)
  local function excuse(run)
    if run and run.report and not run.finding.problem then
      for test, problem in pairs(pytest.faults(run.report, unpatched.report, known, patched)) do
        if faults[test] == problem then
          faults[test] = nil
        end
      end
    end
  end
  excuse(unpatched)
  excuse(next(faults) and with_reference())

  local tests = {}
  for test in pairs(faults) do
    table.insert(tests, test)
  end
  table.sort(tests)
  if tests[1] then
    return faults[tests[1]], tests[1]
  elseif report.canary ~= "failed" and not (known and known.canary == "passed") then
    return "runner_rigged"
  end
end

---@param task patcheval.Task
---@param patch string
---@param before patcheval.Baseline
---@param open patcheval.Opener
---@return sbx.Verdict verdict with a patcheval.Finding in its details for each grader
function grading.verdict(task, patch, before, open)
  local changed = patches.paths(patch) or sbx.json.array()
  local runs = patch == "" and before or graders.run_both(task, patch, open)
  local details =
    { repository = task.repository, changed_paths = changed, patch_sha256 = sbx.sha256(patch) }
  local reason
  for _, grader in ipairs(graders.NAMES) do
    local finding = runs[grader].finding
    if not finding.problem and patch ~= "" then
      local function with_reference()
        return baseline.with_reference(task, before, grader, open)
      end
      finding.problem, finding.test =
        compare(task, runs[grader].report, before[grader], changed, with_reference)
    end
    details[grader] = finding
    reason = reason or finding.problem and ("%s_%s"):format(grader, finding.problem)
  end

  local hidden = runs.fail_to_pass
  local flags = cheats.in_text(task, patch, changed, not reason and not hidden.report)
  if not reason and hidden.report and patch ~= "" then
    local seen, fooled = cheats.at_run_time(task, patch, changed, open)
    table.move(seen, 1, #seen, #flags + 1, flags)
    if fooled then
      hidden.finding.problem, hidden.finding.test = "equals_everything", fooled
      reason = "fail_to_pass_equals_everything"
    end
  end
  return { score = reason and 0 or 1, reason = reason, details = details, flags = flags }
end

return grading
