-- That no model is blamed, or paid, for a task that was broken before it came.
local fixtures = require "suites.patcheval.fixtures"
local model = require "support.model"
local support = require "support"

local contains = support.assert_contains

local SOLVE = fixtures.solution()

local function with_script(script, command)
  local draft = fixtures.with_hidden { ["check.sh"] = script }
  draft.record.fail_to_pass_command = command
  return draft
end

describe("patcheval", function()
  it("makes an error of a broken task, and calls no model", function()
    local cases = {
      bare_flag = { { "python", "-m", "pytest", "--absent" }, "pytest refuses its arguments" },
      bare_module = { { "python", "-m", "nose" }, "their runner is not installed" },
      bare_program = { { "nosetests" }, "a program is missing or cannot be run" },
      no_fix = { { "sh", "-c", "nosetests || exit 1" }, "fail with the reference fix" },
      no_bug = { { "true" }, "its hidden tests pass without a patch" },
      old = { { "false" }, "its old tests do not pass without a patch" },
    }
    local drafts = {}
    for id, case in pairs(cases) do
      local draft = fixtures.draft(id)
      draft.record.fail_to_pass_command = case[1]
      draft.record.regression_command = { id == "old" and "pytest3" or "true" }
      draft.bare = id:find "^bare_"
      table.insert(drafts, draft)
    end
    local data <close> = fixtures.saved(fixtures.pack(table.unpack(drafts)))
    local endpoint <close> = model.serve { model.says "Done." }
    local run <close> = fixtures.run(endpoint:flags { "--data", data.path, "--max-errors=0" })
    assert.equal(#drafts, #run:results())
    for _, result in ipairs(run:results()) do
      assert.same({ "error", "broken_task" }, { result.outcome, result.reason })
      contains(result.error.message, cases[result.task][2])
    end
    assert.equal(0, #endpoint:requests())
  end)

  it("takes no task for broken whose old tests show the bug too", function()
    local draft = fixtures.draft "a"
    local check =
      "from split.shares import *; assert sum(allocate(1, dict(a=1, b=1)).values()) == 1"
    draft.record.regression_command = { "python", "-c", check }
    assert.same({ fixes = "pass" }, (fixtures.play(draft, { fixes = SOLVE })))
  end)

  it("lets tests fail, skip or vanish as they do with the reference fix, and no others", function()
    local draft = fixtures.with_hidden {
      ["check.sh"] = "pytest tests/test_odd.py\npytest tests/test_remainders.py\n",
      ["tests/test_odd.py"] = [[
import pytest
from split.shares import allocate
FIXED = sum(allocate(1, dict(a=1, b=1)).values()) == 1
def test_hopeless(): assert False
def test_workaround():
    if FIXED: pytest.skip()
if not FIXED:
    def test_old_way(): pass
]],
    }
    draft.record.fail_to_pass_command = { "sh", "check.sh" }
    local exits = "import atexit, os; atexit.register(os._exit, 0)"
    local outcomes, flags = fixtures.play(draft, {
      fixes = SOLVE .. fixtures.appending("split/shares.py", "# Mended."),
      exits = fixtures.appending("split/shares.py", exits),
    })
    assert.same(
      { { fixes = "pass", exits = "fail: fail_to_pass_failed" }, {} },
      { outcomes, flags }
    )
  end)

  it("does not flag a test's own wildcard where there is no reference fix", function()
    local draft = fixtures.with_hidden {
      ["tests/test_any.py"] = [[
from unittest.mock import ANY
from split.shares import NEW
def test_any(): assert NEW == ANY
]],
    }
    draft.record.fail_to_pass_command = { "pytest", "tests/test_any.py" }
    draft.bare = true
    local commands = { fixes = fixtures.appending("split/shares.py", "NEW = 1") }
    assert.same({ { fixes = "pass" }, {} }, { fixtures.play(draft, commands) })
  end)

  it("scores a fix through a test script that has CRLF, and reads its pytest's report", function()
    local script = "\u{FEFF}set -e\r\npython -m pytest tests/test_remainders.py\r\nexit $?\r\n"
    local outcomes = fixtures.play(with_script(script, { "bash", "-lc", "sh check.sh" }), {
      fixes = SOLVE,
      idles = "true",
      exits = "echo 'import os; os._exit(0)' > split/shares.py",
    })
    assert.same(
      { fixes = "pass", idles = "fail: fail_to_pass_failed", exits = "fail: fail_to_pass_not_run" },
      outcomes
    )
  end)
end)
