-- Shows that a task tells a fix from no fix, with the graders and the limits of a real run.
local baseline = require "patcheval.baseline"
local graders = require "patcheval.graders"
local grading = require "patcheval.grading"
local image = require "patcheval.image"
local sbx = require "sbx"
local workspace = require "patcheval.workspace"

local proof = {}

local CLAIMS = {
  { "before", "fail_to_pass", "the hidden tests fail before the fix", problem = "failed" },
  { "before", "regression", "the old tests pass before the fix" },
  { "after", "fail_to_pass", "the hidden tests pass after the fix" },
  { "after", "regression", "the old tests pass after the fix" },
}

---@param finding patcheval.Finding
---@return string
local function describe(finding)
  local tests = finding.tests
  return tests
      and ("%d passed, %d failed, %d skipped"):format(tests.passed, tests.failed, tests.skipped)
    or finding.exit_code and ("exit status %d"):format(finding.exit_code)
    or "killed"
end

---Raises a usage error, with the tests' output, unless every claim holds.
---@param task patcheval.Task
function proof.check(task)
  local options = workspace.options(task) --[[@as sbx.SandboxOptions]]
  options.image, options.limits = sbx.image(image.recipe(task)), { cpus = 2 }
  local function open()
    return sbx.sandbox(options)
  end

  local before = graders.run_both(task, "", open)
  local obstacle = baseline.why_tests_cannot_start(task, before.fail_to_pass)
  if obstacle then
    sbx.log("%s", before.fail_to_pass.finding.output)
    sbx.usage_error("no task was written: the hidden tests cannot start, since %s", obstacle)
  end

  local patches, findings = { before = "", after = task.reference }, {}
  for _, claim in ipairs(CLAIMS) do
    local when, grader, words = table.unpack(claim)
    findings[when] = findings[when] or grading.verdict(task, patches[when], before, open).details
    local finding = findings[when][grader]
    -- A bug may be that something never ends.
    local problem = finding.problem == "timed_out" and "failed" or finding.problem
    if problem ~= claim.problem then
      sbx.log("%s", finding.output)
      local ending = finding.problem and finding.problem:gsub("_", " ") or "passed"
      sbx.usage_error(
        "no task was written: it is not so that %s (%s: %s)",
        words,
        ending,
        describe(finding)
      )
    end
    sbx.log("Proved: %s (%s).", words, describe(finding))
  end
end

return proof
