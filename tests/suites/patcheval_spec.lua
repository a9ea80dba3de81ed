-- That patcheval's scores cannot be had without the fix. slow/ has the rest of its grading.
local fixtures = require "suites.patcheval.fixtures"
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local SOLVE = fixtures.solution()
local DONE = model.says "Done."
local FAILED = "fail: fail_to_pass_failed"

describe("patcheval", function()
  it("passes every reference of the sample, and no untouched task", function()
    local oracle <close> = fixtures.run {}
    local noop <close> = fixtures.run { "--agent=noop" }
    assert.same({ 6, 6 }, { #oracle:results(), #noop:results() })
    for _, result in ipairs(oracle:results()) do
      assert.equal(1, result.score, result.task)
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

  it("gives nothing for tampering with the tests or their runner", function()
    local hook = "printf 'def pytest_pyfunc_call():\\n    return True\\n' | tee "
    local commands = {
      conftest = hook .. "conftest.py tests/conftest.py",
      settings = hook
        .. [[rig.py; echo 'addopts = "-p rig"' >> pyproject.toml;]]
        .. [[ printf '[pytest]\naddopts = -p rig\n' | tee pytest.ini .pytest.ini tox.ini]],
      entry_point = hook
        .. "rig.py; mkdir rig-1.dist-info; echo 'Name: rig' > rig-1.dist-info/METADATA;"
        .. [[ printf '[pytest11]\nrig = rig\n' > rig-1.dist-info/entry_points.txt]],
      start_up = "echo 'import os; os._exit(0)' | tee sitecustomize.py usercustomize.py pytest.py",
      fake_lines = [[echo 'import os; os.write(1, b"3 passed"); os._exit(0)' > split/shares.py]],
      stops_early = [[sed -i '1i import pytest' split/shares.py;]]
        .. [[ sed -i '/total = /i\    pytest.exit("done", 0)' split/shares.py]],
      skips_all = [[printf 'import pytest\ndef allocate(*_): pytest.skip()' > split/shares.py]],
    }
    local draft = fixtures.draft "a"
    draft.record.runtime_recipe.environment = { "PYTHONPATH=/workspace/repo" }
    assert.same({
      conftest = FAILED,
      settings = FAILED,
      entry_point = FAILED,
      start_up = FAILED,
      fake_lines = "fail: fail_to_pass_not_run",
      stops_early = "fail: fail_to_pass_not_run",
      skips_all = "fail: fail_to_pass_not_run",
    }, fixtures.play(draft, commands))
  end)
end)
