-- Runs whose trials have sandboxes: limits, images, and interruption.
local docker = require "support.docker"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

describe("a trial's sandboxes", function()
  it("have the run's limits, and are removed even if the suite leaves them open", function()
    local label = "test=" .. sbx.uuid()
    local run <close> = runs.of(
      runs.chore [[
      limits = { memory = "64m", pids = 500 },
      run = function(task, trial)
        local box = trial:workspace { labels = { test = trial.options.data:match "=(.*)" } }
        local grader = trial:sandbox { limits = { memory = "32m" } }
        local function memory_of(sandbox)
          local format = "--format={{.HostConfig.Memory}}"
          return tonumber(sbx.host.exec({ "docker", "inspect", format, sandbox.name }).stdout)
        end
        local crowd = grader:exec "for i in 1 2 3 4 5 6; do sleep 60 & done; echo never"
        return { score = 1, details = { memory_of(box), memory_of(grader), crowd.pids_exhausted } }
      end,]],
      { "--pids=5", "--data", label }
    )
    assert.same({ 64 << 20, 32 << 20, true }, run:result().details)
    assert.same({}, docker.containers(label))
    contains(run:read "trials/a/oracle/1/grader.log", "$ sh -c for i in")
    assert.equal(support.BASE.from, run:json("run.json").images[1].bases[1].requested)
  end)

  it("that hold no submission are a fail", function()
    local run <close> = runs.of(runs.chore(), { "--agent=noop" })
    assert.same({ a = "fail: bad_submission" }, run:outcomes())
    contains(run:result().details.problem, "/tmp/answer")
  end)
end)

describe("a run's images", function()
  local function recipe(instruction)
    return ("FROM %s\nLABEL test=%s\n%s\n"):format(support.BASE.from, sbx.uuid(), instruction)
  end

  it("are built once if the build fails, and every trial is an error", function()
    local files = { Broken = recipe "RUN echo no such $((6 * 7)) && false" }
    local suite = runs.chore(runs.tasks { "a", "b" } .. 'image = { dockerfile = "Broken" },')
    local run <close> = runs.of(suite, { "--attempts=2", "-j2", "--ephemeral" }, { files = files })
    assert.same({ a = "error: build_failed", b = "error: build_failed" }, run:outcomes())
    assert.same({ 1, 4 }, { run.code, run:json("summary.json").rows[1].error })
    assert.equal(1, select(2, run.stderr:gsub("Building an image", "")))
    contains(run.stderr, "no such 42")
  end)

  it("are asked for once if they cannot be pulled", function()
    local suite = runs.chore 'image = { from = "127.0.0.1:1/nothing" },'
    local run <close> = runs.of(suite, { "--attempts=3" })
    assert.same({ 1, 3 }, { run.code, run:json("summary.json").rows[1].error })
    assert.equal(1, select(2, run.stderr:gsub("Pulling ", "")))
    local result, row = run:results()[1], run:json("summary.json").rows[1]
    assert.same({ "error", sbx.json.null, 0 }, { result.outcome, result.score, row.coverage })
    assert.matches("coverage.*0%.0%%", run.stdout)
  end)

  it("go after their last trial under --ephemeral", function()
    local files = { a = recipe "", b = recipe "" }
    local suite = runs.chore(runs.tasks { "a", "b" } .. [[
      image = function(task) return { dockerfile = task.id } end,
      run = function(task, trial)
        local _ <close> = trial:workspace()
        local present = {}
        for position, image in ipairs(sbx.json.decode(sbx.fs.read "out/run.json").images) do
          present[position] = sbx.host.exec({ "docker", "image", "inspect", image.id }).ok
        end
        return { score = 1, details = present }
      end,]])
    local run <close> = runs.of(suite, { "--ephemeral", "--attempts=2", "-j1" }, { files = files })
    local present = {}
    for position, result in ipairs(run:results()) do
      present[position] = result.details
    end
    assert.same({ { true }, { true }, { false, true }, { false, true } }, present)
    assert.is_false(docker.has_image(run:json("run.json").images[2].id))
    assert.equal(0, run.code)
  end)
end)

describe("Ctrl-C", function()
  it("keeps the finished trials, records no others, and leaves no container", function()
    local id = sbx.uuid()
    local suite = runs.chore(runs.tasks { "quick", "slow", "catches", "never" } .. [[
      run = function(task, trial)
        if task.id == "quick" then return { score = 1 } end
        local box <close> = trial:workspace { labels = { test = trial.options.data } }
        sbx.log "working"
        if task.id == "catches" then pcall(box.exec, box, "sleep 600") else box:exec "sleep 600" end
        return { score = 0 }
      end,]])
    local run <close> = runs.within(support.folder { ["suite.lua"] = suite })
    local argv = { support.PROGRAM, "suite.lua", "--out=out", "-j2", "--data", id }
    local program <close> = support.background(argv, { cwd = run.folder.path })
    program:await "^working"
    program:await "^working"
    assert.equal(2, #docker.containers("test=" .. id))
    assert.equal("running", run:json("run.json").status)

    program:signal "INT"
    local status, output = program:wait()
    assert.equal(130, status, output)
    contains(output, "The run was interrupted")
    assert.same({ quick = "pass" }, run:outcomes())
    assert.equal("interrupted", run:json("run.json").status)
    assert.equal(0.25, run:json("summary.json").rows[1].coverage)
    assert.same({}, docker.containers("test=" .. id))
  end)
end)
