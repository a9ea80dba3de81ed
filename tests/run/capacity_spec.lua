-- How many trials run at once, and who waits for whom.
local Capacity = require "sbx.run.capacity"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local MIB, GIB = 1 << 20, 1 << 30
local MACHINE = { cpus = 8, memory = 16 * GIB }
local USUAL = { cpus = 1, memory = GIB }

local function jobs_with(limits, count)
  local jobs = {}
  for position = 1, count do
    jobs[position] = { limits = limits }
  end
  return jobs
end

describe("the number of trials at once", function()
  it("fits the cores, and memory for a workspace and a grader each", function()
    for _, case in ipairs {
      { 8, cpus = 1, memory = GIB },
      { 4, cpus = 1, memory = 2 * GIB },
      { 2, cpus = 3, memory = GIB },
      { 80, cpus = 0.1, memory = 64 * MIB },
      { 1, cpus = 16, memory = 32 * GIB },
    } do
      local jobs = jobs_with(case, 100)
      assert.equal(case[1], Capacity.new(MACHINE, jobs).at_once)
      assert.is_nil(Capacity.new(MACHINE, jobs, case[1]).warning)
      contains(Capacity.new(MACHINE, jobs, case[1] + 1).warning, ("-j %d fits"):format(case[1]))
    end
    local warning = Capacity.new(MACHINE, jobs_with(USUAL, 10), 10).warning
    contains(warning, "may use 10 cores and 20GiB, and the engine has 8 cores and 16GiB")
  end)

  it("draws a warning only where that many do run", function()
    local flags = { "--engine=local", "--cpus=4096", "--attempts=2" }
    local by_default <close> = runs.of(runs.chore(), flags)
    assert.equal(1, by_default:json("run.json").jobs)
    lacks(by_default.stderr, "Warning")
    local larger <close> = runs.of(runs.chore(), { "-j9", table.unpack(flags) })
    contains(larger.stderr, "Warning: 2 trials at once may use 8192 cores")
  end)
end)

describe("a trial's reservation", function()
  -- Plays trials that each open these sandboxes, and returns the most that were at the last.
  local function most_at_once(jobs, sandboxes, given)
    local capacity, inside, most, done = Capacity.new(MACHINE, jobs, given), 0, 0, 0
    capacity.has_waited = true
    sbx.parallel(jobs, capacity.at_once, function(job)
      local reservation <close> = capacity:reserve(job)
      for _, sandbox in ipairs(sandboxes) do
        sbx.sleep(0)
        reservation:add(sandbox[1], { cpus = sandbox.cpus or 1, memory = sandbox.memory or GIB })
      end
      inside = inside + 1
      for _ = 1, 20 do
        most = math.max(most, inside)
        sbx.sleep(0)
      end
      inside, done = inside - 1, done + 1
    end)
    assert.equal(#jobs, done)
    return most
  end

  local JOBS = jobs_with(USUAL, 20)

  it("costs nothing where sandboxes have the trial's limits", function()
    assert.equal(8, most_at_once(JOBS, { { "workspace" }, { "graders" } }))
  end)

  it("grows with the workspace, by memory or by cores", function()
    assert.equal(2, most_at_once(JOBS, { { "workspace", memory = 7 * GIB } }))
    assert.equal(2, most_at_once(JOBS, { { "workspace", cpus = 3 } }))
  end)

  it("lets one trial through where none fits", function()
    assert.equal(1, most_at_once(JOBS, { { "workspace", memory = 64 * GIB }, { "graders" } }))
  end)

  it("holds back later trials for a large grader, which itself never waits", function()
    local capacity, has_begun = Capacity.new(MACHINE, JOBS), false
    capacity.has_waited = true
    local first, _ <close> = capacity:reserve(JOBS[1]), capacity:reserve(JOBS[2])
    first:add("graders", { cpus = 1, memory = 15 * GIB })
    sbx.parallel({ "later", "first" }, 2, function(trial)
      if trial == "later" then
        local _ <close> = capacity:reserve(JOBS[3])
        has_begun = true
      else
        local _ <close> = first
        sbx.sleep(0.01)
        assert.is_false(has_begun)
      end
    end)
    assert.is_true(has_begun)
  end)

  it("follows each task's limits", function()
    local jobs = jobs_with({ cpus = 4, memory = GIB }, 10)
    jobs[11] = { limits = USUAL }
    assert.equal(8, Capacity.new(MACHINE, jobs).at_once)
    assert.equal(2, most_at_once(jobs, {}))
  end)

  it("never waits under -j", function()
    assert.equal(5, most_at_once(JOBS, { { "workspace", memory = 64 * GIB } }, 5))
  end)
end)

describe("a run without -j", function()
  -- Each trial says how many had a workspace along with it. --data=all waits for all three.
  local function suite(body)
    return runs.chore(([[
      limits = { cpus = 0.25, memory = "32m" },
      run = function(_, trial)
        %s
        inside = (inside or 0) + 1
        box:exec "true"
        while trial.options.data == "all" and not met do
          met = inside == 3
          sbx.sleep(0.01)
        end
        local together = met and 3 or inside
        inside = inside - 1
        return { score = 1, details = { together } }
      end,]]):format(body))
  end

  local function crowds(run)
    local found = {}
    for position, result in ipairs(run:results()) do
      found[position] = result.details[1]
    end
    return found
  end

  it("keeps trials apart whose workspaces would not fit together", function()
    local large = suite 'local box <close> = trial:workspace { limits = { memory = "100t" } }'
    local run <close> = runs.of(large, { "--attempts=3" })
    assert.same({ 1, 1, 1 }, crowds(run))
    contains(run.stderr, "wait for their turn")
  end)

  it("does not wait for a trial that is waiting for it at a lock", function()
    for _, call in ipairs { "workspace", "sandbox" } do
      local locking = suite(([[key = key or sbx.uuid()
        sbx.fs.cached(key, function() trial:%s { limits = { memory = "100t" } }:close() end)
        local box <close> = trial:workspace()]]):format(call))
      local run <close> = runs.of(locking, { "--attempts=2" }, { timeout = 60 })
      assert.equal(2, #crowds(run))
    end
  end)

  it("does not wait, with the cache's lock, for a trial that has a sandbox open", function()
    local locking = suite [[key = key or sbx.uuid()
      repeat sbx.sleep(0.01) until trial.attempt == 2 or has_begun
      has_begun = true
      local first <close> = trial.attempt == 1 and trial:sandbox { limits = { memory = "100t" } }
      has_opened = has_opened or trial.attempt == 1
      while not has_opened or trial.attempt == 1 and not has_locked do sbx.sleep(0.01) end
      sbx.fs.cached(key, function()
        has_locked = true
        trial:workspace { limits = { memory = "1g" } }:close()
      end)
      local box <close> = trial:sandbox()]]
    local run <close> = runs.of(locking, { "--attempts=2" }, { timeout = 60 })
    assert.equal(2, #crowds(run))
  end)

  it("counts their services", function()
    local large = suite [[local box <close> =
      trial:workspace { services = { db = { limits = { memory = "100t" } } } }]]
    local run <close> = runs.of(large, { "--attempts=3" })
    assert.same({ 1, 1, 1 }, crowds(run))
  end)

  it("takes back what a closed sandbox had", function()
    local passing = suite [[
      local fifth = sbx.json.decode(sbx.fs.read "out/run.json").engine.memory // 5
      for _ = 1, 3 do trial:sandbox { limits = { memory = fifth } }:close() end
      local box <close> = trial:workspace()]]
    local run <close> = runs.of(passing, { "--attempts=3", "--data=all" }, { timeout = 120 })
    assert.same({ 3, 3, 3 }, crowds(run))
  end)
end)
