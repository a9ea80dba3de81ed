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
      table.insert(drafts, draft)
    end
    local files = fixtures.pack(table.unpack(drafts))
    local lines = files:read("tasks.jsonl"):gsub("[^\n]+", function(line)
      return line:find '"id":"bare_' and line:gsub('"reference_%w+":"[^"]*",', "")
    end)
    local data <close> = fixtures.saved(files:write("tasks.jsonl", lines))
    local endpoint <close> = model.serve { model.says "Done." }
    local run <close> = fixtures.run(endpoint:flags { "--data", data.path, "--max-errors=0" })
    assert.equal(#drafts, #run:results())
    for _, result in ipairs(run:results()) do
      assert.same({ "error", "broken_task" }, { result.outcome, result.reason })
      contains(result.error.message, cases[result.task][2])
    end
    assert.equal(0, #endpoint:requests())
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
