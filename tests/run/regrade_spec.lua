local made = require "report.made"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local LOCAL = { env = { SBX_ENGINE = "local" } }

local function graded_by(body, fields)
  local grade = ("grade = function(task, reply, trial) %s end,"):format(body)
  return runs.quiz(runs.tasks { "a", "b" } .. grade .. (fields or ""))
end

-- Regrades from another folder, with the suite's source replaced if one is given.
local function regrade(run, source, ...)
  if source then
    sbx.fs.write(run.folder.path .. "/suite.lua", source)
  end
  local result = support.sbx_lua({ "regrade", run.path, ... }, LOCAL)
  run.code, run.stdout, run.stderr = result.code, result.stdout, result.stderr
  return run
end

describe("regrade", function()
  it("takes today's verdicts, calls no model, and keeps the old results", function()
    local endpoint <close> = model.serve { model.says "A" }
    local flags = endpoint:flags { "--price=1,1" }
    local run <close> =
      runs.of(graded_by 'trial:log "strict" return { score = 0, reason = "wrong" }', flags, LOCAL)
    local old, spent = run:read "results.jsonl", run:json("summary.json").rows[1]

    regrade(
      run,
      graded_by 'trial:log "lenient" return { score = reply:lower() == task.id and 1 or 0 }'
    )
    assert.equal(0, run.code, run.stderr)
    contains(
      run.stdout,
      "2 trials, of which 1 changed.\n  a by scripted, attempt 1: fail, and now pass"
    )
    assert.same({ a = "pass", b = "fail" }, run:outcomes())
    assert.equal(2, #endpoint:requests())
    assert.equal(old, run:read "regrades/1/before/results.jsonl")
    contains(run:read "trials/a/scripted/1/grader.log", "strict")

    local row = run:json("summary.json").rows[1]
    assert.same(
      { 0.5, spent.tokens, spent.cost, 0 },
      { row.score, row.tokens, row.cost, row.earlier_tries.count }
    )
    assert.matches(
      "lenient.*before regrading: 0 %(wrong%)",
      made.report(run.folder, { "out", "--task=a" })
    )
    assert.equal(
      0.5,
      made.json(run.folder, { "out/regrades/1/before", "out" }).comparisons[1].difference
    )
  end)

  it("grades a tree in a sandbox, under the run's options and limits", function()
    local function suite(wanted)
      return runs.quiz(([[
        image = BASE, options = { word = { default = "no" } },
        run = function(task, trial)
          local box <close> = trial:workspace()
          return trial:solve(box, {
            prompt = "", reference = function() box:write("/tmp/w/f", "yes") end,
            submit = function() return box:export "/tmp/w" end,
          })
        end,
        grade = function(_, tree, trial)
          local box = trial:sandbox()
          box:upload(tree, "/tmp/g")
          local is_right = box:exec("cat /tmp/g/f").stdout == %s
          return { score = is_right and 1 or 0, details = { pids = trial.limits.pids } }
        end,
      ]]):format(wanted))
    end
    local run <close> = runs.of(suite "nil", { "--word=yes" }, { env = { SBX_PIDS = "77" } })
    assert.equal("fail", run:result().outcome)
    local used = run:result().resources
    sbx.fs.write(run.folder.path .. "/suite.lua", suite "trial.options.word")
    local result = support.sbx_lua { "regrade", run.path }
    assert.same({ "pass", 77 }, { run:result().outcome, run:result().details.pids }, result.stderr)
    assert.same(used.workspace, run:result().resources.workspace)
    assert.is_false(run:result().resources.graders.hit_pids_limit)
    contains(run:read "regrades/1/trials/a/oracle/1/grader.log", "cat /tmp/g/f")
  end)

  it("stops at the first turn that passes, and finds the later ones again next time", function()
    local endpoint <close> = model.serve { model.says "one", model.says "two" }
    local function wants(word)
      return graded_by(("return { score = reply == %q and 1 or 0 }"):format(word))
    end
    local run <close> = runs.of(wants "two", endpoint:flags { "--repairs=2", "--limit=1" }, LOCAL)
    assert.same({ { score = 1 } }, regrade(run, wants "one"):result().turns)
    assert.same({ { score = 0 }, { score = 1 } }, regrade(run, wants "two"):result().turns)
    contains(regrade(run, wants "three").stdout, "repair turns that the model never got: 1 trial")
    assert.equal(3, #run:json("run.json").regrades)
  end)

  it("scores a trial whose grader had raised, and leaves one whose grader still does", function()
    local run <close> = runs.of(graded_by 'error "a bug"', {}, LOCAL)
    regrade(run, graded_by 'assert(task.id == "a") return { score = 1 }')
    assert.same({ a = "pass", b = "error: lua_error" }, run:outcomes())
    assert.equal(1, run.code)
    contains(run.stdout, "1 trial, since the grader raised an error again")
  end)

  it("keeps an error that would fail with repairs left, for --resume", function()
    local endpoint <close> = model.serve { model.says "a" }
    local run <close> = runs.of(graded_by 'error "a bug"', endpoint:flags { "--repairs=1" }, LOCAL)
    regrade(run, graded_by "return { score = reply == task.id and 1 or 0 }")
    assert.same({ a = "pass", b = "error: lua_error" }, run:outcomes())
    assert.equal(0, run.code, run.stderr)
    contains(run.stdout, "1 trial, since repair turns are owed")
  end)

  it("does not take an interrupted try's submission for that of the try that erred", function()
    local run <close> = runs.of(graded_by 'error "a bug"', {}, LOCAL)
    sbx.fs.remove(run.path .. "/trials/b/oracle/1/error.txt")
    regrade(run, graded_by "return { score = 1 }")
    assert.same({ a = "pass", b = "error: lua_error" }, run:outcomes())
  end)

  it("keeps a limit that a flag gave, and names one that differs", function()
    local suite = graded_by "return { score = 1, details = { limits = trial.limits } }"
    local run <close> = runs.of(suite, { "--memory=64m", "--limit=1" }, LOCAL)
    local env = { SBX_ENGINE = "local", SBX_MEMORY = "32m", SBX_PIDS = "77" }
    local result = support.sbx_lua({ "regrade", run.path }, { env = env })
    local limits = run:result().details.limits
    assert.same({ 64 << 20, 77 }, { limits.memory, limits.pids }, result.stderr)
    contains(result.stderr, "The pids limit was 256 in the run, and is now 77 (SBX_PIDS).")
    support.assert_lacks(result.stderr, "memory limit")
    contains(made.report(run.folder, { "out/regrades/1/before", "out" }), "regrades.limits.pids")
  end)

  it("refuses a run folder that holds a link, as --resume does", function()
    local run <close> = runs.of(runs.quiz(), {}, LOCAL)
    local outside = run.folder.path .. "/outside"
    sbx.fs.write(outside .. "/1/kept", "")
    sbx.fs.remove(run.path .. "/.lock")
    for _, name in ipairs { ".lock", "regrades", "run.json.new", "trials/a/oracle/1/log" } do
      local link = run.path .. "/" .. name
      assert(os.execute(("ln -s '%s' '%s'"):format(outside, link)))
      assert.same({ 2, 2 }, { regrade(run).code, run:resume().code })
      contains(run.stderr, name .. " is a symbolic link")
      assert(os.remove(link))
    end
    assert.same({ "kept" }, sbx.fs.list(outside .. "/1"))
  end)

  it("grades no more trials at once than the cpus limit leaves cores for", function()
    local alone = [[
      assert(not rawget(_G, "is_grading"), "two at once")
      rawset(_G, "is_grading", true)
      sbx.sleep(0.1)
      rawset(_G, "is_grading", false)
      return { score = 1 }]]
    local run <close> = runs.of(graded_by(alone), { "--cpus=4096" }, LOCAL)
    assert.equal(0, regrade(run).code, run.stderr)
  end)

  it("records the grader's Dockerfile of today, so that the run can be resumed", function()
    local recipe = ("FROM %s\n"):format(support.BASE.from)
    local suite =
      graded_by("trial:sandbox() return { score = 1 }", 'image = { dockerfile = "Dockerfile" },')
    local run <close> = runs.of(
      suite,
      { "--task=a" },
      { files = { Dockerfile = recipe }, env = LOCAL.env }
    )
    sbx.fs.write(run.folder.path .. "/Dockerfile", recipe .. "ENV EDITED=1\n")
    assert.equal(2, run:resume({}, LOCAL).code)
    assert.equal(0, regrade(run).code, run.stderr)
    assert.equal(0, run:resume({}, LOCAL).code, run.stderr)
  end)

  it("keeps the hash of a Dockerfile that a workspace was made from too", function()
    local recipe = ("FROM %s\n"):format(support.BASE.from)
    local suite = runs.chore [[image = { dockerfile = "Dockerfile" },
      grade = function(_, _, trial) trial:sandbox() return { score = 1 } end,]]
    local run <close> = runs.of(suite, {}, { files = { Dockerfile = recipe }, env = LOCAL.env })
    sbx.fs.write(run.folder.path .. "/Dockerfile", recipe .. "ENV EDITED=1\n")
    assert.equal(0, regrade(run).code, run.stderr)
    contains(run:resume({}, LOCAL).stderr, "scores rest on Dockerfile")
  end)

  it("keeps an option's value when its default changes, or the suite takes it over", function()
    local function suite(options)
      return graded_by(
        "return { score = 1, details = trial.options }",
        "options = " .. options .. ","
      )
    end
    local run <close> =
      runs.of(suite '{ strict = { type = "boolean" } }', { "--task=a", "--seed=7" }, LOCAL)
    regrade(run, suite "{ strict = { default = true }, seed = { default = 0 } }")
    assert.same({ strict = false, seed = 7 }, run:result().details)
  end)

  it("names the suite, and like --resume runs none in the run folder unasked", function()
    local run <close> = runs.of(runs.quiz(), {}, LOCAL)
    assert.matches("Using the suite /.*/suite.lua\n", regrade(run).stderr)
    assert.matches("Using the suite /.*/suite.lua\n", run:resume().stderr)

    local inside, record = run.path .. "/suite.lua", run:json "run.json"
    sbx.fs.write(run.path .. "/agent.lua", "os.exit(7)")
    record.command.given.settings.agent = "out/agent.lua"
    sbx.fs.write(run.path .. "/run.json", sbx.json.encode(record))
    contains(run:resume().stderr, "agent.lua is inside the run folder")

    assert(os.rename(run.folder.path .. "/suite.lua", inside))
    record.suite.path, record.command.script = inside, inside
    sbx.fs.write(run.path .. "/run.json", sbx.json.encode(record))
    contains(regrade(run).stderr, "suite.lua is inside the run folder")
    contains(run:resume().stderr, "suite.lua is inside the run folder")
    assert.equal(0, regrade(run, nil, "--suite", inside).code, run.stderr)
  end)

  it("leaves a score that did not come from the submission alone", function()
    local adjusts = [[run = function(task, trial)
      local verdict = trial:ask { prompt = "", reference = "" }
      return task.id == "a" and verdict or { score = 0.25 }
    end,]]
    local run <close> = runs.of(graded_by("return { score = 0 }", adjusts), {}, LOCAL)
    regrade(run, graded_by("return { score = 1 }", adjusts))
    assert.same({ a = "pass", b = "fail" }, run:outcomes())
    contains(run.stdout, "the suite's run function gave the score")
  end)

  it("changes nothing if the grader raises on a scored trial", function()
    local run <close> = runs.of(graded_by "return { score = 0 }", { "-j1" }, LOCAL)
    local old = run:read "results.jsonl"
    regrade(run, graded_by 'assert(task.id == "a", "a new bug") return { score = 1 }')
    assert.same({ 1, old }, { run.code, run:read "results.jsonl" })
    assert.matches("b, attempt 1 cannot be graded: .*a new bug", run.stderr)
    -- The first grader's verdict on "a" must not outlive it.
    assert.equal(
      0.5,
      regrade(run, graded_by "return { score = 0.5 }"):json("summary.json").rows[1].score
    )
  end)

  it("goes on past a trial that the grader aborts, and leaves its score", function()
    local run <close> = runs.of(graded_by "return { score = 0 }", { "-j1" }, LOCAL)
    local aborts = 'return task.id == "b" and { score = 1 } or trial:abort("broken_task", "no")'
    regrade(run, graded_by(aborts))
    assert.same({ 1, { a = "fail", b = "pass" } }, { run.code, run:outcomes() }, run.stderr)
    contains(run.stdout, "Left as before: 1 trial, since the grader gave up (broken_task).")
  end)

  for _, signal in ipairs { "INT", "KILL" } do
    it("holds the lock, changes nothing on SIG" .. signal .. ", and goes on after it", function()
      local run <close> = runs.of(graded_by "return { score = 0 }", { "-j1" }, LOCAL)
      local old = run:read "results.jsonl" .. run:read "run.json" .. run:read "summary.json"
      local waits = [[
        io.stderr:write("grading ", task.id, "\n")
        if task.id == "b" and os.getenv "WAIT" then sbx.sleep(600) end
        return { score = 1 }]]
      sbx.fs.write(run.folder.path .. "/suite.lua", graded_by(waits))
      local env = { SBX_ENGINE = "local", WAIT = "1" }
      local first <close> = support.background(
        { support.PROGRAM, "regrade", run.path },
        { env = env }
      )
      first:await "grading b"
      assert.equal(2, regrade(run).code)
      contains(run.stderr, "is in use")
      contains(run:resume().stderr, "is in use")
      first:signal(signal)
      assert.equal(signal == "INT" and 130 or 9, (first:wait()))
      assert.equal(old, run:read "results.jsonl" .. run:read "run.json" .. run:read "summary.json")

      assert.same({ a = "pass", b = "pass" }, regrade(run):outcomes())
      support.assert_lacks(run.stderr, "grading a")
    end)
  end

  it("takes a run of the first release, which can then be resumed", function()
    local run <close> = runs.within(support.folder())
    sbx.fs.tree("tests/results/fixtures/format-1"):save(run.folder.path)
    assert(os.rename(run.folder.path .. "/run", run.path))
    contains(regrade(run).stderr, "name it with --suite")
    local script = run.folder.path .. "/quiz.lua"
    contains(regrade(run, nil, "--suite", script).stdout, "2 trials, of which 0 changed")
    assert.same(
      { passes = "pass", fails = "fail", errs = "error: provider_unavailable" },
      run:outcomes()
    )
    local endpoint <close> = model.serve { model.says "errs" }
    assert.equal(0, run:resume({ script, "--base-url", endpoint.url }, LOCAL).code, run.stderr)
    assert.same({ "pass", 1 }, { run:outcomes().errs, #run:json("run.json").regrades })
  end)

  it("refuses what it cannot grade by the cause", function()
    local run <close> = runs.of(runs.quiz(), {}, LOCAL)
    for cause, source in pairs {
      ["no longer has the task 'a'"] = runs.quiz(runs.tasks { "z" }),
      ["is the suite exam"] = runs.quiz 'name = "exam",',
      ["returns no suite"] = "",
    } do
      assert.equal(2, regrade(run, source).code)
      contains(run.stderr, cause)
    end
    sbx.fs.remove(run.path .. "/trials")
    contains(regrade(run, runs.quiz()).stderr, "nothing to grade again: a submission is missing")
    assert.is_nil(sbx.fs.kind(run.path .. "/regrades"))
  end)
end)
