local made = require "report.made"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local RELEASED = { path = support.ROOT .. "/tests/results/fixtures/format-1" }
local LOCAL = { env = { SBX_ENGINE = "local" } }

local function warnings_of(report)
  return table.concat(report.warnings, "\n")
end

local function refusal(folder, arguments)
  local result = support.sbx_lua({ "report", table.unpack(arguments) }, { cwd = folder.path })
  assert.same({ 2, "" }, { result.code, result.stdout })
  assert.matches("^sbx%-lua: [^\n]+\n$", result.stderr)
  return result.stderr
end

describe("a report", function()
  it("opens a run of the first release whole, in every format", function()
    local report = made.json(RELEASED, { "run", "--trials" })
    local row, outcomes = report.rows[1], {}
    assert.same({ 0.5, 0.5, 1, 400 }, { row.score, row.coverage, row.error, row.tokens.input })
    for _, trial in ipairs(report.trials) do
      outcomes[trial.task] = trial.outcome
    end
    assert.same(
      { passes = "pass", fails = "fail", errs = "error", missing = "unfinished" },
      outcomes
    )
    assert.matches("scripted +50.0%% +9.5 to 90.5", made.report(RELEASED, { "run" }))
    contains(made.report(RELEASED, { "run", "--format=markdown" }), "| 50.0% | 9.5 to 90.5 |")
    contains(
      made.report(RELEASED, { "run", "--format=csv" }),
      "\nscripted,quiz,bash,scripted,odd,1,"
    )
    local page = made.report(RELEASED, { "run", "--format=html" })
    for task in pairs(outcomes) do
      contains(page, "Write " .. task .. " x y")
      contains(made.report(RELEASED, { "run", "--task", task }), "Write " .. task .. " x y")
    end
    assert.is_nil(sbx.fs.kind(RELEASED.path .. "/run/.lock"))
  end)

  it("has all that the run's own summary has", function()
    local suite = runs.quiz [[
      group_by = "kind", metrics = function(row) return { doubled = 2 * row.score } end,
      tasks = function() return { { id = "a", kind = "x" }, { id = "b", kind = "y" } } end,
      grade = function(task, _, trial)
        return { score = task.id == "a" and 1 or trial.attempt / 4 }
      end,
    ]]
    local run <close> = runs.of(suite, { "--attempts=2", "--repairs=1" }, LOCAL)
    local row = made.json(run.folder, { "out" }).rows[1]
    for name, value in pairs(run:json("summary.json").rows[1]) do
      if name ~= "groups" and name ~= "agent_seconds" then
        assert.same(value, row[name], name)
      end
    end
    assert.same({ 1, 0.375 }, { row.groups[1].score, row.groups[2].score })
    assert.matches(
      "pass@1 +pass@2 +first turn +repair 1 +doubled\n",
      made.report(run.folder, { "out" })
    )
  end)

  it("tells what the grader said of the last turn", function()
    local run <close> = runs.of(runs.quiz(), { "--agent=noop" }, LOCAL)
    contains(made.report(run.folder, { "out", "--task=a" }), "Turn 1: score 0. \n    Wrong.")
  end)

  it("merges the shards of a run, and says when one is missing", function()
    local folder <close> = support.folder {
      ["suite.lua"] = runs.quiz(runs.tasks { "a", "b", "c", "d", "e" } .. [[
        grade = function(task) return { score = task.id < "c" and 1 or 0 } end,
      ]]),
    }
    for name, flags in pairs {
      one = { "--shard=1/2" },
      two = { "--shard=2/2" },
      other = { "--shard=2/2", "--pids=77" },
      whole = {},
    } do
      local arguments = { "suite.lua", "--out", name, table.unpack(flags) }
      assert.equal(0, support.sbx_lua(arguments, { cwd = folder.path, env = LOCAL.env }).code)
    end
    local merged, whole =
      made.json(folder, { "two", "one/", "./one" }), made.json(folder, { "whole" })
    assert.same({ 1, 5, 0.4 }, { #merged.rows, merged.rows[1].tasks, merged.rows[1].score })
    assert.same(whole.rows[1].interval, merged.rows[1].interval)
    lacks(warnings_of(merged), "shards")

    local apart = made.json(folder, { "one", "other" })
    assert.same({ "oracle (one)", "oracle (other)" }, { apart.rows[1].name, apart.rows[2].name })
    contains(warnings_of(apart), "only 1 of 2 shards")
    contains(warnings_of(apart), "limits.pids (256 against 77)")
    contains(warnings_of(apart), "no scored task in common")
  end)

  it("compares on common tasks, and names the flips and the settings that differ", function()
    local folder <close> = support.folder()
    made.run(
      folder.path .. "/x",
      { old = { a = { 0 }, b = { 0 }, c = { 1 }, d = { 1 }, e = { 1 } } }
    )
    made.run(
      folder.path .. "/y",
      { new = { a = { 1 }, b = { 1 }, c = { 0.5 }, d = { 1 }, e = { "error" }, f = { 0 } } },
      { sampling = { temperature = 0.2 } }
    )
    local report = made.json(folder, { "x", "y" })
    local compared = report.comparisons[1]
    assert.same({ 4, 2, 0.375 }, { compared.tasks, compared.left_out, compared.difference })
    assert.same({ { task = "c", baseline = 1, other = 0.5 } }, compared.worse)
    assert.same(
      { { setting = "sampling.top_k", baseline = "5", other = "not set" } },
      compared.settings
    )
    local printed = made.report(folder, { "x", "y" })
    contains(printed, "new does better than old on a, b.")
    contains(printed, "new does worse than old on c (1 to 0.5).")
    contains(printed, "no clear difference")
    assert.equal(
      -0.375,
      made.json(folder, { "x", "y", "--baseline=new" }).comparisons[1].difference
    )
    assert.equal(1, made.json(folder, { "x", "y", "--task=[ab]", "--model=new" }).rows[1].score)
  end)

  it("keeps the first turn's score after an error of the model's in a repair", function()
    local folder <close> = support.folder()
    local failure = { code = "refused", blame = "model", message = "" }
    local result = { score = 0, turns = { { score = 0.5 } }, error = failure }
    made.run(folder.path, { m = { a = { result } } }, { repairs = 1 })
    assert.same({ 0.5, 0 }, made.json(folder, { "." }).rows[1].score_by_turn)
  end)

  it("escapes C1 controls and bidi marks in JSON and in the page", function()
    local folder <close> = support.folder()
    made.run(folder.path, { m = { a = { { score = 0, reason = "\u{9B}\u{202E}" } } } })
    for _, format in ipairs { "--format=json", "--format=html" } do
      local printed = made.report(folder, { ".", format })
      contains(printed, "\\u009b\\u202e")
      lacks(printed, "\u{202E}")
    end
  end)

  it("does not compare different suites", function()
    local folder <close> = support.folder()
    made.run(folder.path .. "/x", { m = { a = { 0 } } })
    made.run(
      folder.path .. "/y",
      { m = { a = { 1 } } },
      { suite = { name = "exam", hash = "", options = {} } }
    )
    local report = made.json(folder, { "x", "y" })
    assert.same(
      { "m (quiz)", "m (exam)", 0 },
      { report.rows[1].name, report.rows[2].name, #report.comparisons }
    )
  end)

  it("counts a trial's last result, and what its earlier tries cost apart", function()
    local folder <close> = support.folder()
    made.run(folder.path .. "/x", { m = { a = { { score = "error", cost = 2 } } } })
    made.run(folder.path, { m = { a = { { score = 1, cost = 3 } } } })
    local lines = sbx.fs.read(folder.path .. "/x/results.jsonl")
      .. "\r\n"
      .. sbx.fs.read(folder.path .. "/results.jsonl")
    sbx.fs.write(folder.path .. "/results.jsonl", "\u{FEFF}" .. lines .. '{"half":')
    local report = made.json(folder, { "." })
    assert.same({ 1, 0, 3 }, { report.rows[1].score, report.rows[1].error, report.rows[1].cost })
    contains(warnings_of(report), "110 tokens and $2.00 more")
  end)

  it("shows flags, missing metering and unenforced limits", function()
    local folder <close> = support.folder()
    local flags = { { step = 2, pattern = "%.meta", text = "cat .meta/example.py" } }
    local result = { score = 1, flags = flags, metered = false, cost = 0.5 }
    made.run(folder.path, { m = { a = { result } } }, { unenforced_limits = { "pids" } })
    local printed, told = made.report(folder, { "." }), made.report(folder, { ".", "--task=a" })
    for _, part in ipairs {
      "1 trial flagged",
      "1 trial not metered",
      "not enforced: pids",
      "$0.5000",
    } do
      contains(printed, part)
    end
    for _, part in ipairs { "cat .meta/example", "not metered", "not enforced: pids", "$0.50" } do
      contains(told, part)
    end
  end)

  it("shows what sandboxes used, and the limits that they hit", function()
    local folder <close> = support.folder()
    local used = {
      workspace = { peak_memory = 3 << 20, cpu_seconds = 2, hit_pids_limit = true },
      graders = { peak_memory = 5 << 20, cpu_seconds = 1.5 },
    }
    local result = { score = 0, resources = used }
    made.run(folder.path, { m = { a = { result }, b = { result }, c = { 1 } } })
    assert.matches("2 trials hit the pids limit.* 7s +5MiB\n", made.report(folder, { "." }))
    local told = made.report(folder, { ".", "--task=a" })
    assert.matches("The workspace hit the pids limit.*graders peak memory: 5MiB", told)
    contains(made.report(folder, { ".", "--format=csv", "--trials" }), ",5242880,3.5,false,true,")
  end)

  it("keeps text as text in every format", function()
    local folder <close> = support.folder()
    local odd = '=1+1 <b>"x"</b> | [a](http://b) \27[2J</script>'
    made.run(folder.path, {
      ["@m"] = {
        ["-a"] = { { score = 0, reason = odd, group = odd, files = { ["grader.log"] = odd } } },
      },
    })
    for _, flags in ipairs { { "--trials" }, { "--task=-a" } } do
      local printed = made.report(folder, { ".", table.unpack(flags) })
      contains(printed, "\\x1b[2J")
      lacks(printed, "\27")
    end
    local csv = made.report(folder, { ".", "--format=csv", "--trials" })
    contains(
      csv,
      [[
'@m,quiz,bash,'@m,'-a,"'=1+1 <b>""x""</b> | [a](http://b) \x1b[2J</script>",1,fail,0,]]
    )
    contains(
      made.report(folder, { ".", "--format=markdown" }),
      [[| =1+1 \<b\>"x"\</b\> \| \[a\](http\://b) \\x1b\[2J\</script\> |]]
    )
    lacks(made.report(folder, { ".", "--format=html" }), "<b>")
    assert.equal(odd, made.json(folder, { ".", "--trials" }).trials[1].reason)
  end)

  it("takes the format from the name of --out", function()
    local folder <close> = support.folder()
    made.run(folder.path, { m = { a = { 1 } } })
    for name, start in pairs {
      ["a.md"] = "^# quiz",
      ["b/c.HTML"] = "^<!doctype",
      ["d.csv"] = "^name,",
    } do
      assert.equal("", made.report(folder, { ".", "-o", name }))
      assert.matches(start, sbx.fs.read(folder.path .. "/" .. name))
    end
  end)

  it("refuses bad input by its cause", function()
    local folder <close> = support.folder()
    made.run(folder.path .. "/x", { m = { a = { 1 } } })
    made.run(folder.path .. "/over", { m = { a = { 7 } } })
    made.run(folder.path .. "/stray", { m = { a = { 1 } } }, { tasks = { "b" } })
    made.run(folder.path .. "/odd", { m = { a = { 1 } } }, { tasks = { 1 } })
    for cause, arguments in pairs {
      ["name a run folder"] = {},
      ["there is no folder"] = { "nowhere" },
      ["has no run.json"] = { "." },
      ["results.jsonl:1 is damaged: its score"] = { "over" },
      ["is no trial of that run"] = { "stray" },
      ["'tasks' is not a list of ids"] = { "odd" },
      ["ids look like 'a'"] = { "x", "--task=b" },
      ["--model 'n' is none of these: m"] = { "x", "--model=n" },
      ["--baseline 'n'"] = { "x", "--baseline=n" },
      ["no trial fits"] = { "x", "--attempt=2" },
      ["no format ends in .pdf"] = { "x", "-o", "a.pdf" },
      ["is a folder"] = { "x", "-o", "x" },
      ["belongs to a run"] = { "x", "-o", "x/run.json" },
      ["cannot write the report"] = { "x", "-o", "x/run.json/a.md" },
    } do
      contains(refusal(folder, arguments), cause)
    end
  end)
end)
