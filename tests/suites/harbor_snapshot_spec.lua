-- Verifiers that run in a copy of the agent's files.
local sbx = require "sbx"
local support = require "support"
local tasks = require "suites.harbor.tasks"

local FORGE = [[echo '{"reward": 1}' > /logs/verifier/reward.json]]

describe("harbor --verify snapshot", function()
  it("leaves the agent's processes behind, and can be regraded if kept", function()
    local run <close> = tasks.obeyed({
      honest = { ["instruction.md"] = tasks.SOLVE },
      forger = {
        ["instruction.md"] = ("(while sleep 0.1; do %s; done) &>/dev/null &"):format(FORGE),
      },
      planted = { ["instruction.md"] = "mkdir /tests; touch /tests/conftest.py" },
      wrecker = {
        ["instruction.md"] = "touch /broken",
        ["task.toml"] = tasks.OFFLINE
          .. '[environment.healthcheck]\ncommand = "test ! -e /broken"\nretries = 1\n',
      },
    }, { "--verify=snapshot", "--keep-all" })
    assert.same(
      { honest = "pass", forger = "fail", planted = "fail", wrecker = "fail: unhealthy" },
      run:outcomes()
    )
    local results = tasks.results(run)
    assert.equal("snapshot", results.honest.graded)
    assert.same({}, results.forger.flags)
    assert.same({ { text = "The agent left files in /tests." } }, results.planted.flags)

    local in_folder = { cwd = run.folder.path }
    sbx.fs.write(run.folder.path .. "/data/planted/tests/test.sh", tasks.check "true")
    local regraded = support.sbx_lua({ "regrade", "out" }, in_folder)
    support.assert_contains(regraded.stdout, "4 trials, of which 1 changed")
    assert.equal("pass", run:outcomes().planted)
    assert.equal(0, support.sbx_lua({ "clean", "--run", run:json("run.json").id }, in_folder).code)
  end)

  it("keeps each step's tests from the agent", function()
    local run <close> = tasks.obeyed({
      two = {
        ["task.toml"] = tasks.OFFLINE .. '[[steps]]\nname = "a"\n[[steps]]\nname = "b"\n',
        ["steps/a/instruction.md"] = "touch /first",
        ["steps/a/tests/test.sh"] = "touch /trace\n" .. tasks.check "test -e /first",
        ["steps/b/instruction.md"] = "test -e /trace || touch /second",
        ["steps/b/tests/test.sh"] = tasks.check "test -e /second",
      },
    }, { "--verify=snapshot" })
    assert.same({ two = "pass" }, run:outcomes())
    assert.equal("snapshot", run:result().graded)
    local regraded = support.sbx_lua({ "regrade", "out" }, { cwd = run.folder.path })
    support.assert_contains(regraded.stderr, "has nothing to grade again")
  end)

  it("has check name the tasks that need the live verifier", function()
    local folder <close> = support.folder(tasks.folder {
      files = {},
      server = {
        ["solution/solve.sh"] = "setsid sleep 600 &>/dev/null &",
        ["tests/test.sh"] = tasks.check "grep -qx sleep /proc/*/comm",
      },
      broken = { ["solution/solve.sh"] = "true" },
    })
    local checked = support.sbx_lua(
      { "check", "harbor", "--data=data", "--verify=snapshot", "--attempts=1", "--jobs=3" },
      { cwd = folder.path }
    )
    assert.equal(1, checked.code, checked.stderr)
    support.assert_contains(checked.stdout, "server: the reference scores 0 (needs_live_verifier)")
    support.assert_contains(checked.stdout, "broken: the reference scores 0, and")
    support.assert_contains(checked.stdout, "fails the check on 2 of 3 tasks")
  end)
end)
