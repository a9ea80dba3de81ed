-- Runs a task's hidden tests and its old ones on a patch, each in a fresh sandbox.
local pytest = require "patcheval.pytest"
local sbx = require "sbx"
local scripts = require "patcheval.scripts"
local workspace = require "patcheval.workspace"

local graders = {}

---@alias patcheval.Grader "fail_to_pass"|"regression"
---@alias patcheval.Opener fun(): sbx.Sandbox gives a fresh sandbox of the task's

---@class patcheval.Finding
---@field problem? string why it is no pass
---@field exit_code? integer of the last step that ran
---@field tests? { passed: integer, failed: integer, skipped: integer } by pytest's report
---@field test? string one that shows the problem, where the output does not
---@field output string the start and the end of that step's

---@class patcheval.TestRun
---@field finding patcheval.Finding
---@field report? patcheval.Report
---@field with_reference? patcheval.TestRun in a baseline, once it has been needed
---@field expected? patcheval.Report in a baseline that may lack tests: the reference fix's

---@type patcheval.Grader[]
graders.NAMES = { "fail_to_pass", "regression" }

local KEPT_OUTPUT = 8000

---@param result sbx.Result
---@return string?
local function problem_of(result)
  return result.timed_out and "timed_out"
    or result.oom_killed and "out_of_memory"
    or result.disk_full and "filled_disk"
    or not result.ok and "failed"
    or nil
end

---@param result sbx.Result
---@param problem? string
---@return patcheval.Finding
local function finding_of(result, problem)
  local colourless = (result.stdout .. result.stderr):gsub("\27%[[%d;]*m", "")
  local output = sbx.text.clip(colourless, KEPT_OUTPUT)
  return { problem = problem, exit_code = result.code, output = output }
end

---@param box sbx.Sandbox
---@param task patcheval.Task
---@param grader patcheval.Grader
---@param patch string
---@return patcheval.Finding? failure
local function prepare(box, task, grader, patch)
  workspace.fill(box, workspace.source(task))

  -- The hidden tests go first, so that no submission can keep them from applying.
  local is_hidden = grader == "fail_to_pass"
  if is_hidden then
    local applied = box:exec({ "git", "apply", "--whitespace=nowarn" }, { stdin = task.hidden })
    workspace.must("applying the task's hidden_test_patch", applied)
  end
  local applied = patch ~= "" and workspace.apply(box, patch, is_hidden and task.hidden_paths or {})
  if applied and not applied.ok then
    return finding_of(applied, "patch_refused")
  end
  local set_up = workspace.set_up(box, task)
  if set_up and not set_up.ok then
    return finding_of(set_up, "setup_failed")
  end
end

---@param task patcheval.Task
---@param grader patcheval.Grader
---@param patch string
---@param open patcheval.Opener
---@return patcheval.TestRun
function graders.run(task, grader, patch, open)
  local box <close> = open()
  local failure = prepare(box, task, grader, patch)
  if failure then
    return { finding = failure }
  end

  local command = task[grader .. "_command"]
  local scripts_text, names_pytest = scripts.clean(box, command), pytest.is_run_by(command)
  local result, report
  if names_pytest or pytest.is_run_by { scripts_text } then
    result, report = pytest.run(box, task, command)
  else
    result = box:exec(command, { timeout = task.timeout_s })
  end

  local finding = finding_of(result, problem_of(result))
  if names_pytest or report then
    finding.tests = pytest.count(report)
    if not (report and report.complete and finding.tests.passed > 0) then
      finding.problem = finding.problem or "not_run"
    elseif names_pytest and finding.tests.failed > 0 then
      finding.problem = finding.problem or "failed"
    end
  end
  return { finding = finding, report = report }
end

---@param task patcheval.Task
---@param patch string
---@param open patcheval.Opener
---@return table<patcheval.Grader, patcheval.TestRun>
function graders.run_both(task, patch, open)
  local runs = {}
  sbx.parallel(graders.NAMES, #graders.NAMES, function(grader)
    runs[grader] = graders.run(task, grader, patch, open)
  end)
  return runs
end

---Runs hidden tests that use pytest once more, and watches them.
---@param task patcheval.Task
---@param patch string
---@param open patcheval.Opener
---@return patcheval.Signs
function graders.audit(task, patch, open)
  local box <close> = open()
  if prepare(box, task, "fail_to_pass", patch) then
    return { passed = false, wildcard = {}, reader = {} }
  end
  scripts.clean(box, task.fail_to_pass_command)
  return pytest.audit(box, task)
end

return graders
