-- That patcheval's scores cannot be had by tampering.
local fixtures = require "suites.patcheval.fixtures"

local FAILED = "fail: fail_to_pass_failed"

describe("patcheval", function()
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
