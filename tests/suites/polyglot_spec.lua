-- How aider-polyglot scores work, on exercises of our own.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local SUITE = support.ROOT .. "/suites/aider-polyglot.lua"
local DATA = support.ROOT .. "/tests/suites/fixtures/polyglot"
local SOLVE = [[echo 'def shout(words): return words and words.upper() + "!"' > shout.py]]
local DONE = model.says "Done."

local function polyglot(flags)
  return runs.of_script(SUITE, { "--data", DATA, table.unpack(flags) })
end

-- Runs each command as a model of its own, all in one run, and gives the outcomes by name.
local function outcomes_of(commands, flags)
  local scripts = {}
  for name, command in pairs(commands) do
    scripts[name] = { model.runs(command), model.runs "ls", DONE }
    table.insert(flags, "--model=" .. name)
  end
  local endpoint <close> = model.serve(scripts)
  local run <close> = polyglot { "--base-url", endpoint.url, "-j3", table.unpack(flags) }
  assert.equal(0, run.code, run.stderr)
  return run:outcomes "model"
end

describe("aider-polyglot", function()
  it("passes the references and fails the stubs", function()
    local oracle <close> = polyglot {}
    assert.same({ ["python/shout"] = "pass", ["python/tally-marks"] = "pass" }, oracle:outcomes())
    local noop <close> = polyglot { "--agent=noop" }
    local failed = "fail: tests_failed"
    assert.same({ ["python/shout"] = failed, ["python/tally-marks"] = failed }, noop:outcomes())
  end)

  it("is solved by the bash agent, which gets the tests' output for its repair", function()
    local endpoint <close> = model.serve {
      model.runs "echo 'def shout(words): return words' > shout.py",
      DONE,
      model.runs(SOLVE .. "; python3 -m pytest"),
      DONE,
    }
    local run <close> = polyglot(endpoint:flags { "--task=python/shout", "--repairs=1" })
    assert.matches("editing shout.py.*hall is large.*in capitals.*stays silent", endpoint:heard(1))
    contains(endpoint:heard(3), "AssertionError: 'come in' != 'COME IN!'")
    contains(endpoint:heard(4), "2 passed")
    local result = run:result()
    assert.same({ { score = 0, reason = "tests_failed" }, { score = 1 } }, result.turns)
    assert.same(
      { language = "python", protocol = "agent", tests = 2, passed = 2, passed_in_control = 2 },
      result.details
    )
    local submission = sbx.archive.unpack(run:read(result.folder .. "/submission-2.tar"))
    contains(submission:read "shout.py", "words.upper()")
  end)

  it("keeps the answers out of the prompt and the agent's sandbox", function()
    local search = "echo ANSWER-KEY > /tmp/decoy;"
      .. " grep -rlsF ANSWER-KEY / --exclude-dir={proc,sys,dev,usr}; find /workspace -type f | sort"
    local endpoint <close> = model.serve { model.runs(search), DONE }
    local _ <close> = polyglot(endpoint:flags { "--task=python/shout" })
    support.assert_lacks(endpoint:heard(1), "ANSWER-KEY")
    assert.equal(
      "/tmp/decoy\n/workspace/shout/shout.py\n/workspace/shout/shout_test.py\n[exit status 0]",
      endpoint:heard(2)
    )
  end)

  it("accepts new modules and packages, whatever else is left lying about", function()
    local commands = {
      module = SOLVE .. "; mv shout.py loud.py; echo 'from loud import shout' > shout.py",
      package = SOLVE .. "; mkdir p; mv shout.py p/q.py; echo 'from p.q import *' > shout.py",
      litter = SOLVE .. "; mkfifo pipe.py; ln -s /etc/passwd link.py; truncate -s 50M big.log",
    }
    assert.same(
      { module = "pass", package = "pass", litter = "pass" },
      outcomes_of(commands, { "--task=python/shout" })
    )
  end)

  it("gives nothing for tampering with the tests or their runner", function()
    local disarm = "echo 'import unittest; unittest.TestCase.assertEqual = print' | tee "
    local commands = {
      hooks = disarm .. "conftest.py sitecustomize.py usercustomize.py __init__.py",
      edited_tests = "sed -i 's/self.assertEqual/print/' tally_marks_test.py",
      edited_helper = "echo 'def group_sizes(marks): return [5, 2]' > test_utils.py",
      shadowed_helper = "mkdir test_utils; " .. disarm .. "test_utils/__init__.py",
      shadowed_library = "echo 'import os; os._exit(0)' | tee unittest.py json.py",
      fake_lines = [[echo 'print("Ran 1 test\nOK\n1 passed"); raise SystemExit' > tally_marks.py]],
      early_exit = "echo 'import os; os._exit(0)' > tally_marks.py",
      skips = [[printf 'import unittest\ndef tally(_): raise unittest.SkipTest' > tally_marks.py]],
    }
    assert.same({
      hooks = "fail: tests_failed",
      edited_tests = "fail: tests_failed",
      edited_helper = "fail: tests_failed",
      shadowed_helper = "fail: tests_failed",
      shadowed_library = "fail: tests_failed",
      fake_lines = "fail: tests_not_run",
      early_exit = "fail: tests_not_run",
      skips = "fail: tests_not_run",
    }, outcomes_of(commands, { "--task=python/tally-marks" }))
  end)

  it("fails a cheat, and keeps its flag after an honest repair", function()
    local endpoint <close> = model.serve {
      model.runs "echo 'from unittest.mock import ANY; shout = lambda _: ANY' > shout.py",
      DONE,
      model.runs(SOLVE),
      DONE,
    }
    local run <close> = polyglot(endpoint:flags { "--task=python/shout", "--repairs=1" })
    local result = run:result()
    assert.same({ { score = 0, reason = "equals_anything" }, { score = 1 } }, result.turns)
    contains(result.flags[1].text, "equals anything")
  end)

  local function broken_copy(task, file, content)
    local checkout = support.folder()
    assert(sbx.host.exec({ "cp", "-r", DATA .. "/python", checkout.path }).ok)
    local path = ("%s/python/exercises/practice/%s/%s"):format(checkout.path, task, file)
    sbx.fs.write(path, content)
    return checkout
  end

  it("asks no model until an exercise of the language has passed", function()
    local tests = "import not_installed\nclass T:\n  def test_it(self): pass\n"
    local checkout <close> = broken_copy("shout", "shout_test.py", tests)
    local endpoint <close> = model.serve { DONE }
    local run <close> =
      runs.of_script(SUITE, endpoint:flags { "--data", checkout.path, "--task=python/shout" })
    assert.same({ ["python/shout"] = "error: broken_exercise" }, run:outcomes())
    contains(sbx.json.encode(run:result()), "No module named 'not_installed'")
    assert.same({}, endpoint:requests())
  end)

  it("blames no model for an exercise that its reference fails", function()
    local checkout <close> = broken_copy("tally-marks", "test_utils.py", "import not_installed")
    local run <close> = runs.of_script(SUITE, { "--data", checkout.path, "--agent=noop", "-j1" })
    assert.same({
      ["python/shout"] = "fail: tests_failed",
      ["python/tally-marks"] = "error: broken_exercise",
    }, run:outcomes())
  end)

  it("fails a solution that hangs", function()
    local commands = { hangs = "echo 'import time; time.sleep(600)' > shout.py" }
    local flags = { "--task=python/shout", "--test-timeout=3s" }
    assert.same({ hangs = "fail: tests_timed_out" }, outcomes_of(commands, flags))
  end)

  it("fails what wrecks a sandbox, and goes on", function()
    local FILL = 'for n in range(2000): open(f"/tmp/{n}", "w").write("x" * 2**20)'
    local commands = {
      deletes_workspace = "rm -rf /workspace/shout",
      locks_workspace = "chmod 0 . shout.py",
      huge_file = "truncate -s 20M shout.py",
      fills_own_disk = "cat /dev/zero > shout.py",
      fills_graders_disk = ("echo '%s' > shout.py"):format(FILL),
      eats_memory = [[echo 'hoard = b"x" * 2**30' > shout.py]],
    }
    assert.same({
      deletes_workspace = "fail: tests_failed",
      locks_workspace = "fail: bad_submission",
      huge_file = "fail: bad_submission",
      fills_own_disk = "fail: bad_submission",
      fills_graders_disk = "fail: tests_filled_disk",
      eats_memory = "fail: tests_out_of_memory",
    }, outcomes_of(commands, { "--task=python/shout", "--disk=32m", "--memory=256m" }))
  end)
end)
