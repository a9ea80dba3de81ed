-- What a suite can say about its summary: groups, figures of its own, and its usual repairs.
local runs = require "support.runs"
local support = require "support"

local GROUPED = [[
  group_by = "level",
  tasks = function()
    local function task(id, level) return { id = id, level = level } end
    return { task("a", "easy"), task("b", "hard"), task("c", "hard") }
  end,
  grade = function(task) return { score = task.id == "c" and 0 or 1 } end,
]]

local function run_quiz(fields, flags)
  return runs.of_script("suite.lua", flags, { files = { ["suite.lua"] = runs.quiz(fields) } })
end

describe("a summary", function()
  it("has a row for each group, with the suite's metrics", function()
    local run <close> =
      run_quiz(GROUPED .. "metrics = function(row) return { misses = row.fail } end")
    local row = run:json("summary.json").rows[1]
    local easy, hard = table.unpack(row.groups)
    assert.same({ "easy", 1, 1, 0 }, { easy.group, easy.planned, easy.score, easy.metrics.misses })
    assert.same(
      { "hard", 2, 0.5, 1 },
      { hard.group, hard.planned, hard.score, hard.metrics.misses }
    )
    assert.equal(2 / 3, row.score)
    assert.truthy(run.stdout:find "\n  hard +50%.0%% +1 +1/2", run.stdout)
  end)

  it("is still written when the suite's metrics are at fault", function()
    local run <close> = run_quiz 'metrics = function() return { bad = "high" } end'
    support.assert_contains(run.stderr, "the metric bad must be a number")
    assert.equal(1, run:json("summary.json").rows[1].score)
  end)

  it("cannot be grouped by a field that a task lacks", function()
    local run <close> = run_quiz 'group_by = "level"'
    run:assert_refused "groups tasks by 'level', and a has no such text"
  end)
end)

describe("a suite's repairs", function()
  it("hold unless --repairs is given", function()
    local own <close> = run_quiz("repairs = 2", { "--agent=noop" })
    assert.equal(3, #own:result().turns)
    local overridden <close> = run_quiz("repairs = 2", { "--agent=noop", "--repairs=0" })
    assert.equal(1, #overridden:result().turns)
  end)
end)
