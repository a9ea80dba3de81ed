-- From what the tests do with a patch and without it, to a verdict.
local cheats = require "patcheval.cheats"
local graders = require "patcheval.graders"
local patches = require "patcheval.patch"
local pytest = require "patcheval.pytest"
local sbx = require "sbx"

local grading = {}

---Why a run that looks like a pass is none.
---@param task patcheval.Task
---@param report? patcheval.Report
---@param unpatched patcheval.TestRun
---@param changed string[] paths
---@return string? problem
---@return string? test
local function compare(task, report, unpatched, changed)
  local before, fixed = unpatched.report, unpatched.with_reference
  local known = fixed or before
  if not report then
    return known and "not_run"
  elseif pytest.has_new_skips(report, before and before.outcomes or {}, changed) then
    return "skipped"
  end
  local patched = fixed and assert(patches.paths(task.reference)) or {}
  table.move(changed, 1, #changed, #patched + 1, patched)
  local missing = known and pytest.missing_test(report, known, patched)
  if missing then
    return "test_missing", missing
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
      finding.problem, finding.test = compare(task, runs[grader].report, before[grader], changed)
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
