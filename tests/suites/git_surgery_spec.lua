-- How git-surgery scores work.
local Bench = require "suites.git_surgery.bench"
local model = require "support.model"
local runs = require "support.runs"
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

  it("refuses --data", function()
    local run <close> = runs.of_script(Bench.SUITE, { "--data", "." })
    run:assert_refused "git-surgery takes no --data"
  end)
end)
