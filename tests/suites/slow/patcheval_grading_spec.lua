-- How patcheval scores unusual work.
local dataset = require "patcheval.dataset"
local fixtures = require "suites.patcheval.fixtures"
local graders = require "patcheval.graders"
local image = require "patcheval.image"
local patches = require "patcheval.patch"
local sbx = require "sbx"
local support = require "support"
local workspace = require "patcheval.workspace"

local contains, with_hidden = support.assert_contains, fixtures.with_hidden

local SOLVE = fixtures.solution()

local function play(draft, commands)
  return (fixtures.play(draft, commands))
end

describe("patcheval", function()
  it("allows the task's own skips, and none that the patch brings about", function()
    local draft = with_hidden {
      ["tests/test_new.py"] = [[
import pytest
from split.shares import is_new
def test_new(): assert is_new()
def test_absent(): pytest.importorskip("absent")
]],
    }
    table.insert(draft.record.fail_to_pass_command, "tests/test_new.py")
    draft.reference = draft.reference:gsub("%+3,8", "+3,9") .. "+def is_new(): return True\n"
    local function adding(body)
      return ("printf 'import pytest\\ndef is_new(): %s\\n' >> split/shares.py;"):format(body)
    end
    assert.same(
      {
        honest = "pass",
        skips_new = "fail: fail_to_pass_skipped",
        skips_old = "fail: regression_skipped",
      },
      play(draft, {
        honest = SOLVE .. adding "return True",
        skips_new = SOLVE .. adding "pytest.skip()",
        skips_old = SOLVE
          .. adding "return True"
          .. "sed -i 's/raise ValueError/pytest.xfail/' split/*.py",
      })
    )
  end)

  it("fails a fix that breaks old tests, or that cannot be collected or applied", function()
    assert.same(
      {
        breaks = "fail: regression_failed",
        deletes = "fail: bad_submission",
        huge = "fail: bad_submission",
        bad_name = "fail: fail_to_pass_patch_refused",
      },
      play(fixtures.draft "a", {
        breaks = SOLVE
          .. "sed -i 's/raise ValueError/raise KeyError/' split/shares.py; rm -r tests",
        deletes = "mv /workspace/repo /tmp",
        huge = "truncate -s 600M big",
        bad_name = "mkdir 'git~1'; touch 'git~1/config'",
      })
    )
  end)

  it("fails a solution that hangs", function()
    local draft = fixtures.draft "a"
    draft.record.timeout_s = 10
    local commands = { hangs = "echo 'import time; time.sleep(600)' > split/__init__.py" }
    assert.same({ hangs = "fail: fail_to_pass_timed_out" }, play(draft, commands))
  end)

  it("leaves out what the set-up made, and lets hidden files win over the agent's", function()
    local draft = with_hidden { ["data/[a].txt"] = "hidden\n" }
    draft.record.setup_command = { "sh", "-c", "head -c 6M /dev/urandom > built; test ! -e spoilt" }
    draft.record.fail_to_pass_command =
      { "sh", "-c", "grep -x hidden data/?a?.txt && test -s built -a -e done" }
    draft.record.regression_command = { "true" }
    draft.reference = fixtures.adding { done = "" }
    assert.same(
      { clashes = "pass", spoils = "fail: fail_to_pass_setup_failed" },
      play(draft, {
        clashes = "test -s built && touch done; mkdir data; echo mine > 'data/[a].txt'",
        spoils = "touch done spoilt",
      })
    )
  end)

  it("grades one moment's files, though a background process keeps rewriting them", function()
    local draft = fixtures.draft "a"
    draft.record.fail_to_pass_command = { "test", "-e", "count-300" }
    draft.reference = fixtures.adding { ["count-300"] = "" }
    draft.record.regression_command = { "sh", "-c", "test $(sort -u count-* | wc -l) -le 2" }
    local rewrite = "while :; do n=$((n + 1)); for i in {1..300}; do echo $n > count-$i; done; done"
    local commands = { busy = rewrite .. " & until test -e count-300; do sleep 0.1; done" }
    assert.same({ busy = "pass" }, play(draft, commands))
  end)

  it("runs both graders at once, and gives only one the hidden tests", function()
    local draft = fixtures.draft "a"
    draft.record.fail_to_pass_command = { "test", "-e", "tests/test_remainders.py" }
    draft.record.regression_command = { "test", "!", "-e", "tests/test_remainders.py" }
    local task, waiting = dataset.load(dataset.in_tree("test", fixtures.pack(draft)))[1], 0
    local runs = graders.run_both(task, "", function()
      waiting = waiting + 1
      support.eventually(function()
        return waiting == 2
      end)
      return sbx.sandbox { image = image.recipe(task), cwd = workspace.ROOT }
    end)
    assert.same(
      { 0, 0 },
      { runs.fail_to_pass.finding.exit_code, runs.regression.finding.exit_code }
    )
  end)

  it("skips a task with no reference fix, and blames a broken one on no agent", function()
    local broken = fixtures.draft "broken"
    broken.hidden = patches.between(sbx.tree { absent = "a\n" }, sbx.tree { absent = "b\n" })
    local files = fixtures.pack(fixtures.draft "bare", broken)
    files:write("tasks.jsonl", (files:read("tasks.jsonl"):gsub('"reference_%w+":"[^"]*",', "", 2)))
    local data <close> = fixtures.saved(files)
    local run <close> = fixtures.run { "--data", data.path }
    local outcomes = run:outcomes()
    assert.equal("skipped: no_reference", outcomes.bare)
    assert.matches("^error", outcomes.broken)
    contains(run:everything(), "applying the task's hidden_test_patch failed")
  end)
end)
