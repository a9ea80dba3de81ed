-- On Docker, a grader starts while the agent works, and is never other than the one asked for.
local runs = require "support.runs"
local sbx = require "sbx"

local DOCKER = { env = { SBX_ENGINE = "docker" } }

-- The reference waits until Docker runs as many containers as the task expects. Each verdict
-- tells whether the grader was one of those, and what it is like.
local SUITE = [[
  tasks = function() return TASKS end,
  run = function(task, trial)
    task.labels = { early = MARK }
    local box <close> = trial:workspace { labels = task.labels, env = { OWN = task.id } }
    return trial:solve(box, {
      prompt = "Wait.",
      reference = function()
        local deadline = sbx.now() + 60
        repeat
          local argv = { "docker", "ps", "--format={{.Names}}", "--filter=label=early=" .. MARK }
          task.seen = sbx.host.exec(argv).stdout
        until select(2, task.seen:gsub("\n", "")) >= task.containers or sbx.now() > deadline
        box:write("/tmp/answer", "the agent's")
        if task.kills then
          local grader = task.seen:gsub(box.name:gsub("%p", "%%%0"), ""):match "%S+"
          assert(sbx.host.exec({ "docker", "kill", grader }).ok)
        end
      end,
      submit = function() return "" end,
    })
  end,
  grade = function(task, _, trial)
    if task.needs_none then
      return { score = 1, reason = "none" }
    end
    local box <close> = trial:sandbox { labels = task.labels, env = { OWN = task.asks or task.id } }
    -- The last grader and its process outlive their trial, and must be merely closed.
    local last = package.loaded.last_grader
    package.loaded.last_grader = { box = box, process = box:spawn "sleep 600" }
    if last then
      assert(select(2, pcall(last.box.exec, last.box, "true")).code == "closed")
      assert(select(2, pcall(last.process.wait, last.process)).code == "closed")
      last = nil
      collectgarbage()
    end
    local when = task.seen:find(box.name, 1, true) and "early" or "late"
    local said = box:exec("printf %s $OWN; cat /tmp/answer").stdout
    return { score = 1, reason = when .. "_" .. said }
  end,
]]

local function run_of(tasks, ...)
  local mark = sbx.uuid()
  local fields = SUITE:gsub("TASKS", tasks):gsub("MARK", ("%q"):format(mark))
  local run = runs.of(runs.chore(fields), { "-j", "1", ... }, DOCKER)
  local left = sbx.host.exec { "docker", "ps", "--all", "--quiet", "--filter=label=early=" .. mark }
  assert.equal("", left.stdout)
  return run
end

local function of_each(run, get)
  local values = {}
  for position, result in ipairs(run:results()) do
    values[position] = get(result)
  end
  return values
end

describe("a grader on Docker", function()
  it("starts early from the second trial on, and is replaced if it differs or has died", function()
    local run <close> = run_of [[{
      { id = "a", containers = 1 },
      { id = "b", containers = 2 },
      { id = "c", containers = 2, kills = true },
      { id = "d", containers = 2, needs_none = true },
      { id = "e", containers = 2, asks = "other" },
    }]]
    assert.same(
      { "late_a", "early_b", "late_c", "none", "late_other" },
      of_each(run, function(result)
        return result.reason
      end),
      run.stderr
    )
    local results = run:results()
    assert.same(results[1].sandboxes, results[2].sandboxes)
    assert.equal(1, #results[4].sandboxes)
  end)

  it("waits for its turn where the engine lacks the memory", function()
    local tasks = '{ { id = "a", containers = 1 }, { id = "b", containers = 1 } }'
    local run <close> = run_of(tasks, "--memory=4000g")
    assert.equal("late_b", run:results()[2].reason, run.stderr)
  end)
end)
