-- The record of what trials use of the machine.
local runs = require "support.runs"
local sites = require "support.site"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local MIB = 1 << 20

local SUITE = runs.chore(runs.tasks { "modest", "hungry", "crowded", "dies" } .. [[
  limits = { memory = "64m", pids = 8 },
  run = function(task, trial)
    local work = {
      modest = "perl -e '$x = q(x); $x x= 30 << 20; 1 while (times)[0] < 0.2'",
      hungry = "tail /dev/zero",
      crowded = "true",
    }
    local box <close> = trial:workspace { tmpfs = { ["/fill"] = "1g" } }
    return trial:solve(box, {
      prompt = "Work.",
      reference = function()
        if task.id == "dies" then box:write("/fill/all", ("x"):rep(80 << 20)) end
        box:exec(work[task.id])
      end,
      submit = function() return "" end,
    })
  end,
  grade = function(task, _, trial)
    trial:sandbox():exec(task.id == "crowded" and "while :; do sleep 60 & done" or "true")
    return { score = task.id == "modest" and 1 or 0 }
  end,]])

describe("a trial's record", function()
  for _, engine in ipairs(support.ENGINES) do
    it("has what its workspace and its graders used, on the " .. engine .. " engine", function()
      local run <close> = runs.of(SUITE, { "--engine", engine, "-j4" })
      local used, hits = {}, {}
      for _, result in ipairs(run:results()) do
        used[result.task] = result.resources
        for role, of_role in pairs(result.resources) do
          local hit = of_role.hit_memory_limit and "memory" or of_role.hit_pids_limit and "pids"
          hits[result.task .. " " .. role] = hit or nil
        end
      end
      assert.same({
        ["hungry workspace"] = "memory",
        ["dies workspace"] = "memory",
        ["crowded graders"] = "pids",
      }, hits)
      assert.equal("fail: out_of_memory", run:outcomes().dies)
      assert.equal(64 * MIB, used.dies.workspace.peak_memory)
      assert.near(45 * MIB, used.modest.workspace.peak_memory, 15 * MIB)
      assert.is_true(used.modest.graders.peak_memory < 20 * MIB)
      assert.is_true(used.modest.workspace.cpu_seconds >= 0.19)
      assert.is_true(used.modest.graders.cpu_seconds < used.modest.workspace.cpu_seconds)
      contains(run.stdout, "The memory limit was hit in 2 trials that did not pass")
      contains(run.stdout, "The pids limit was hit in 1 trial that did not pass")
    end)
  end

  it("draws no remark for a limit that was hit on the way to a pass", function()
    local suite = runs.chore [[
      run = function(_, trial) trial:workspace():exec "tail /dev/zero"; return { score = 1 } end,]]
    local run <close> = runs.of(suite, { "--engine=local", "--memory=32m" })
    assert.is_true(run:result().resources.workspace.hit_memory_limit)
    lacks(run.stdout, "limit was hit")
  end)

  it("is an error, and no fail, if the engine's own disk was full", function()
    local site <close> = sites.new("local", "64m")
    site:write(
      "suite.lua",
      runs.chore(("image = %s,"):format(sites.recipe()) .. [[
      run = function(_, trial)
        trial:workspace():exec "cat /dev/zero > /tmp/work"
        return { score = 0 }
      end,]])
    )
    local elsewhere <close> = runs.within(support.folder())
    site:run { "suite.lua", "--out", elsewhere.path }
    assert.same({ a = "error: disk_full" }, elsewhere:outcomes())
  end)
end)
