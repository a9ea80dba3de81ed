-- Runs whose trials have sandboxes.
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
