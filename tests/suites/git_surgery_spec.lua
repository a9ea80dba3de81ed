-- How git-surgery scores work.
local Bench = require "suites.git_surgery.bench"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local scenarios = require "git-surgery.scenarios"
local support = require "support"

local contains = support.assert_contains

describe("git-surgery", function()
  it("gives oracle 1 and noop 0 on every task", function()
    Bench.assert_calibrated(0)
  end)

  it("gives partial credit, and tells a repair turn what is missing but no answer", function()
    local endpoint <close> = model.serve {
      model.runs "cd project; git checkout v1.0 -- .; git commit -m Fix; git version",
      model.says "Done.",
    }
    local flags = endpoint:flags { "--task=bisect-the-regression", "--repairs=1" }
    local run <close> = runs.of_script(Bench.SUITE, flags)
    local result = run:result()
    assert.same({ "fail", 3 / 8, "incomplete" }, { result.outcome, result.score, result.reason })
    assert.same({
      checkpoints = {
        { id = "culprit_tagged", weight = 4, passed = false },
        { id = "regression_fixed", weight = 3, passed = true },
        { id = "fix_contained", weight = 1, passed = false },
      },
      points = 3,
      penalty = 0,
      max_points = 8,
      git_version = assert(endpoint:heard(2):match "git version (%S+)"),
    }, result.details)
    contains(endpoint:heard(3), "Not yet true: first-bad is on the commit that changed the price.")
    assert.is_nil(endpoint:heard(3):match(("%x"):rep(7)))
    assert.equal(256, run:json("run.json").limits.pids)
  end)

  it("shows the refs, commits and files that changed, and can still be regraded", function()
    local work = "git reset --hard HEAD~; python -V > new.txt; git add .; git commit -m Note"
    local endpoint <close> = model.serve {
      model.runs(("cd project; git tag -d v1.0; bash -lc '%s'"):format(work)),
      model.says "Done.",
    }
    local run <close> =
      runs.of_script(Bench.SUITE, endpoint:flags { "--task=bisect-the-regression" })
    local account = run:read(run:result().folder .. "/submission-1.diff")
    assert.matches("refs/heads/main is at %x+ %(was %x+%)\nrefs/tags/v1.0 is gone", account)
    assert.matches("reaches any more\n%x+ [^\n]+\n\n", account)
    assert.matches("    Note\n.*%+%+%+ b/new.txt\n.*\n%+Python 3", account)

    local shown = support.sbx_lua { "report", run.path, "--trial=bisect-the-regression" }
    contains(shown.stdout, "+++ b/new.txt")
    support.assert_lacks(shown.stdout, ".git/objects")
    contains(support.sbx_lua({ "regrade", run.path }).stdout, "1 trial, of which 0 changed")
  end)

  it("finds a broken Python before there is a task to give", function()
    local image = { dockerfile = "dockerfiles/git-surgery.Dockerfile" }
    local box <close> = sbx.sandbox { image = image, user = "root" }
    assert(box:exec("rm /usr/bin/python3").ok)
    local trial = {
      seed = -1,
      sandbox = function()
        return box
      end,
      abort = function(_, reason)
        error(reason, 0)
      end,
    }
    assert.same({ false, "broken_image" }, { pcall(scenarios.get, "recover-lost-work", trial) })
  end)

  it("refuses --data", function()
    local run <close> = runs.of_script(Bench.SUITE, { "--data", "." })
    run:assert_refused "git-surgery takes no --data"
  end)
end)
