-- That patcheval's scores cannot be had without the fix. slow/ has the rest of its grading.
local fixtures = require "suites.patcheval.fixtures"
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

-- A login shell must find the task's pytest, and a coverage file is no part of the patch.
local SOLVE = fixtures.solution()
  .. "bash -lc 'python -m pytest --version' > .coverage || touch lost"
local DONE = model.says "Done."

describe("patcheval", function()
  it("passes every reference of the sample, and no untouched task", function()
    local oracle <close> = fixtures.run {}
    local noop <close> = fixtures.run { "--agent=noop" }
    assert.same({ 6, 6 }, { #oracle:results(), #noop:results() })
    for _, result in ipairs(oracle:results()) do
      assert.equal(1, result.score, result.task)
      assert.same({}, result.flags or {})
    end
    for _, result in ipairs(noop:results()) do
      assert.same({ 0, "fail_to_pass_failed" }, { result.score, result.reason })
      assert.is_true(result.details.fail_to_pass.tests.failed > 0)
      assert.is_nil(result.details.regression.problem)
    end
  end)

  it("shows the agent neither hidden tests, the fix nor a grader's output", function()
    local search = "echo test_balances_cancel_out > /tmp/decoy;"
      .. " grep -rlsE 'test_balances_cancel_ou[t]|by_los[s]' / --exclude-dir={proc,sys,dev,usr};"
      .. " git cat-file --batch-all-objects --batch | grep -acE 'cancel_ou[t]|by_los[s]';"
      .. " git log --all --reflog --format=%s; git tag; git status --short"
    local endpoint <close> = model.serve { model.runs(search), DONE, model.runs(SOLVE), DONE }
    local run <close> = fixtures.run(endpoint:flags { "--task", fixtures.TASK, "--repairs=1" })
    contains(endpoint:heard(1), "\n# The shares do not add up to the bill\n\nThree of us")
    assert.equal("/tmp/decoy\n0\nImport the project\n[exit status 0]", endpoint:heard(2))
    lacks(sbx.json.encode(endpoint:requests()), "test_remainders")

    local result = run:result()
    assert.same({ { score = 0, reason = "fail_to_pass_failed" }, { score = 1 } }, result.turns)
    assert.same({ "split/shares.py" }, result.details.changed_paths)
    assert.same({ passed = 3, failed = 0, skipped = 0 }, result.details.fail_to_pass.tests)
    assert.same({ passed = 5, failed = 0, skipped = 0 }, result.details.regression.tests)
    contains(run:read(result.folder .. "/grader.log"), "test_remainders")
    assert.equal("", run:read(result.folder .. "/submission-1.patch"))
    contains(run:read(result.folder .. "/submission-2.patch"), "\n+    return shares\n")
  end)
end)
