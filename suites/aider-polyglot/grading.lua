-- Which submitted files count, and whether an exercise passes with them.
local sbx = require "sbx"
local signs = require "aider-polyglot.signs"

local grading = {}

local FEEDBACK_BYTES = 6000

local EXPLANATIONS = {
  bad_submission = "Your files could not be laid over the exercise.",
  tests_timed_out = "The tests did not finish in time.",
  tests_out_of_memory = "The tests ran out of memory.",
  tests_filled_disk = "The tests filled the disk.",
  tests_not_run = "Some of the tests were skipped, or never ran.",
  tests_failed = "The tests fail.",
  bug_not_caught = "Your tests pass for an implementation that is wrong.",
  tests_disarmed = "With this solution, a test that must fail does not.",
  equals_anything = "The solution gives the tests a value that equals anything.",
  reads_tests = "The solution reads the file of tests.",
}

---What is taken out of a workspace.
---@param task polyglot.Task
---@return sbx.Selection
function grading.selection(task)
  local include = {}
  for position, extension in ipairs(task.track.extensions) do
    include[position] = "*." .. extension
  end
  local exclude = { ".*", "*/.*", "build", "node_modules", "target", "venv" }
  return { include = include, exclude = exclude, max_bytes = "16m" }
end

---The submission's solution files and new sources.
---@param task polyglot.Task
---@param submission sbx.Tree
---@return sbx.Tree
local function sources_of(task, submission)
  local sources = submission:filter(function(path, entry)
    local is_new = entry.kind == "file" and not task.files.entries[path]
    return is_new and not task.variants and task.track.allows_new(path, task)
  end)
  local admit = task.track.admit
  for _, path in ipairs(task.solution) do
    local submitted, pristine = submission:read(path), task.files:read(path) or ""
    if submitted then
      sources:write(path, admit and admit(path, submitted, pristine) or submitted)
    end
  end
  return sources
end

---The pristine exercise, with what counts of the submission laid over it.
---@param task polyglot.Task
---@param submission sbx.Tree
---@return sbx.Tree
function grading.merge(task, submission)
  return task.files:overlay(sources_of(task, submission))
end

---@param result sbx.Result
---@param all_passed boolean
---@return string? reason nil for a pass
local function fault_of(result, all_passed)
  if result.ok then
    return not all_passed and "tests_not_run" or nil
  end
  return result.timed_out and "tests_timed_out"
    or result.oom_killed and "tests_out_of_memory"
    or result.disk_full and "tests_filled_disk"
    or "tests_failed"
end

---@class polyglot.TestRun
---@field fault? string
---@field passed integer
---@field output string

---@param task polyglot.Task
---@param grader sbx.Sandbox
---@param timeout number
---@param env? table
---@return polyglot.TestRun
local function run_tests(task, grader, timeout, env)
  local path = "/tmp/" .. sbx.uuid()
  local result = grader:exec("exec run-tests " .. path .. " 2>&1", { timeout = timeout, env = env })
  grader:kill_all()
  local passed = task.track.count_passes(grader:read(path, { max_bytes = "16m" }) or "", task)
  return {
    fault = fault_of(result, passed >= task.test_count),
    passed = passed,
    output = sbx.text.clip(result.stdout, FEEDBACK_BYTES, result.stdout_bytes),
  }
end

---Submitted tests must pass for the last version of the code, and fail for each of the others.
---@param task polyglot.Task
---@param grader sbx.Sandbox
---@param timeout number
---@return polyglot.TestRun
local function run_against_variants(task, grader, timeout)
  local variable, count = task.variants.variable, task.variants.count
  local right = run_tests(task, grader, timeout, { [variable] = count })
  for version = 1, right.fault and 0 or count - 1 do
    local wrong = run_tests(task, grader, timeout, { [variable] = version })
    if wrong.fault ~= "tests_failed" then
      local output = ("%s=%d"):format(variable, version)
      return { fault = "bug_not_caught", passed = right.passed, output = output }
    end
  end
  return right
end

---A solution shares a process with its tests, so a control run checks a pass. The track adds a
---test that must fail, and may watch the others, marking a cheat by the folder /tmp/NAME/CHEAT.
---Nothing else in this run counts, so a flaky test or a busy machine cannot undo a pass.
---@param task polyglot.Task
---@param grader sbx.Sandbox
---@param timeout number
---@return string? cheat
---@return integer? passed
local function run_control(task, grader, timeout)
  local name = "z" .. sbx.uuid():gsub("-", "")
  if not grader:upload(sbx.tree(task.track.control(task, name)), task.folder) then
    return "tests_disarmed"
  end
  local run = run_tests(task, grader, timeout)
  if not run.fault or run.fault == "tests_not_run" then
    return "tests_disarmed", run.passed
  end
  local marks = grader:exec({ "ls", "/tmp/" .. name }, { cwd = "/" }).stdout
  return marks:match "equals_anything" or marks:match "reads_tests", run.passed
end

---@param task polyglot.Task
---@param submission sbx.Tree
---@param grader sbx.Sandbox
---@param timeout number
---@return polyglot.TestRun
function grading.test(task, submission, grader, timeout)
  local uploaded, problem = grader:upload(grading.merge(task, submission), task.folder)
  if not uploaded then
    return { fault = "bad_submission", passed = 0, output = problem or "" }
  end
  return (task.variants and run_against_variants or run_tests)(task, grader, timeout)
end

---@param task polyglot.Task
---@param submission sbx.Tree
---@param grader sbx.Sandbox
---@param timeout number
---@return sbx.Verdict
function grading.verdict(task, submission, grader, timeout)
  local run = grading.test(task, submission, grader, timeout)
  local flags = signs.flags(task, sources_of(task, submission))
  local details = {
    language = task.language,
    tests = task.test_count,
    passed = run.passed,
    stub_passes = task.stub_passes,
  }
  local verdict = { score = 0, flags = flags, details = details }
  if run.fault then
    verdict.reason, verdict.feedback = run.fault, EXPLANATIONS[run.fault] .. "\n\n" .. run.output
    return verdict
  end
  -- The wrong versions of an exercise with variants are its control.
  if not task.variants then
    verdict.reason, details.passed_in_control = run_control(task, grader, timeout)
  end
  if verdict.reason then
    verdict.feedback = EXPLANATIONS[verdict.reason]
    table.insert(flags, 1, verdict.feedback)
  else
    verdict.score = 1
  end
  return verdict
end

return grading
