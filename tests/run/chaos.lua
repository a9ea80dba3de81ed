-- Runs one suite through disturbances at seeded random moments, and checks that none of it shows.
local assert = require "luassert"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local sites = require "support.site"
local support = require "support"

-- Trying a trial again is one of the ways in which a run must get past these faults.
support.pass_arguments_as_typed()

local chaos = {}

local SEED = math.tointeger(os.getenv "SBX_TEST_SEED" or 7)
local MOST_RESUMES = 30

-- Every third task cannot be solved, and each workspace has a process that must not outlive it.
local SUITE = [[
  local mark = %q
  return sbx.suite {
    name = "chaos",
    image = %s,
    tasks = function()
      local tasks = {}
      for n = 1, %d do tasks[n] = { id = "t" .. n, word = "w" .. n, solvable = n %% 3 > 0 } end
      return tasks
    end,
    run = function(task, trial)
      local box <close> = trial:workspace()
      assert(box:write("/tmp/task", task.solvable and task.word or "other"))
      box:exec { "sh", "-c", "sh -c 'sleep 600; :' $0 &", mark }
      local function submit() return box:read "/tmp/answer" end
      return trial:solve(box, { prompt = "Copy it.", submit = submit })
    end,
    grade = function(task, answer, trial)
      local grader <close> = trial:sandbox()
      grader:write("/tmp/answer", answer)
      local right = grader:exec("cat /tmp/answer").stdout == task.word
      return { score = right and 1 or 0.25, reason = not right and "wrong" or nil }
    end,
  }]]

local function faults()
  return {
    model.responds(500, "broken"),
    model.responds(429, "slow down"),
    model.responds(401, "who?"),
    model.responds(200, "<html>"),
    model.drops "Half a thought",
  }
end

-- A model that does the task, whichever trial asks, with that many faults at each of its two steps.
local function serve(fault_count)
  local function unsteady(step)
    local steps, choice = {}, faults()
    for _ = 1, fault_count do
      table.insert(steps, choice[math.random(#choice)])
      table.insert(steps, step)
    end
    return { step, table.unpack(steps) }
  end
  local copy = model.runs "cat /tmp/task > /tmp/answer; echo over-$((6 * 7))"
  return model.serve(unsteady(copy), { cues = { ["over-42"] = unsteady(model.says "Done.") } })
end

local Arena = {}
Arena.__index = Arena

-- Each trial's verdict, from the one line that it may have with a score, which must be its last.
local function verdicts_in(run)
  local verdicts = {}
  for _, result in ipairs(run:results()) do
    assert.is_nil(verdicts[result.task], result.task .. " ran again after it had a score")
    if result.outcome ~= "error" then
      verdicts[result.task] = { result.outcome, result.score, result.reason, result.steps }
    end
  end
  return verdicts
end

-- For a <close> variable. It makes the undisturbed run that the others must match.
function chaos.arena(engine, trials)
  math.randomseed(SEED)
  local site = sites.new(engine, "96m")
  local self =
    { site = site, run = runs.within(site), mark = sbx.uuid(), seen = {}, trials = trials }
  self.endpoint = serve(0)
  setmetatable(self, Arena)
  site:write("suite.lua", support.with_preamble(SUITE:format(self.mark, sites.recipe(), trials)))
  site:write("warm.lua", support.with_preamble("sbx.sandbox { image = " .. sites.recipe() .. " }"))
  return self
end

function Arena:calibrate()
  local warmed = self.site:run { "warm.lua" }
  assert.equal(0, warmed.code, warmed.stderr)
  local started = sbx.now()
  local result = self.site:run(self:arguments())
  assert.equal(0, result.code, result.stderr)
  self.seconds, self.verdicts = sbx.now() - started, verdicts_in(self.run)
  assert.equal(self.trials - self.trials // 3, self.run:json("summary.json").rows[1].pass)
  sbx.fs.remove(self.run.path)
end

function Arena:arguments()
  local where = sbx.fs.kind(self.run.path .. "/run.json") and "--resume" or "--out"
  return self.endpoint:flags { "suite.lua", where, "out", "-j3", "--retries=0" }
end

-- Starts or resumes the run, and returns at a random moment within that share of its length.
function Arena:start(share)
  local program = self.site:start(self:arguments())
  sbx.sleep(0.001 + math.random() * self.seconds * share)
  return program
end

-- Likewise, but at a moment when trials are under way.
function Arena:start_trials()
  local program = self.site:start(self:arguments())
  program:await "at a time"
  sbx.sleep(0.001 + math.random() * self.seconds / 5)
  return program
end

local function leftovers(self)
  local site = self.site
  local found = site:sh(([[
    grep -lsa '[%s]%s' /proc/[0-9]*/cmdline || :
    grep -F "$PWD/" /proc/self/mountinfo || :
    find tmp cache/sbx-lua/local/runs cache/sbx-lua/local/work -mindepth 1 2> /dev/null || :
    find out -name '*.new']]):format(self.mark:sub(1, 1), self.mark:sub(2)))
  local cgroups = site:sh "find /sys/fs/cgroup -type d -path '*/sbx-*' 2> /dev/null || :"
  for cgroup in cgroups:gmatch "[^\n]+" do
    local in_daemon = site.cgroup and cgroup:find(site.cgroup .. "/", 1, true)
    found = found .. ((in_daemon or self.seen[cgroup:match "[^/]*$"]) and cgroup .. "\n" or "")
  end
  if site.engine == "docker" then
    found = found .. site:sh "docker ps --all --quiet"
    found = found .. site:sh(("grep /merged /proc/%s/mountinfo || :"):format(site:daemon_pid()))
  end
  return found
end

-- Resumes until the run is whole, checks it and the machine, and makes room for the next.
function Arena:settle()
  local result
  for _ = 1, MOST_RESUMES do
    result = self.site:run(self:arguments())
    if result.code ~= 1 then
      break
    end
  end
  assert.equal(0, result.code, result.stderr)
  assert.same(self.verdicts, verdicts_in(self.run), "with the seed " .. SEED)
  assert.equal(1, self.run:json("summary.json").rows[1].coverage)
  assert.equal("", leftovers(self))
  support.assert_contains(self.site:run({ "clean", "--dry-run" }).stdout, "Nothing to remove")
  sbx.fs.remove(self.run.path)
end

function Arena:kill_host(times)
  while times > 0 do
    local program <close> = self:start(1 / 3)
    program:signal "KILL"
    local status, output = program:wait()
    -- The local engine names a sandbox's cgroups as its folder.
    for name in self.site:sh("ls cache/sbx-lua/local/runs/* 2> /dev/null || :"):gmatch "sbx%-%S+" do
      self.seen[name] = true
    end
    if status == 9 then
      times = times - 1
    else
      assert.equal(0, status, output)
      self:settle()
    end
  end
  self:settle()
end

function Arena:restart_daemon()
  local program <close> = self:start_trials()
  self.site:restart_daemon()
  local status, output = program:wait()
  assert.is_true(status <= 1, output)
  self:settle()
end

-- The disk holds the run folder, and on the local engine the sandboxes too.
function Arena:fill_disk()
  local program <close> = self.site:start(self:arguments())
  program:await "at a time"
  program:signal "STOP"
  self.site:sh(
    ("cat /dev/zero > ballast 2> /dev/null || truncate -s -%dK ballast"):format(
      4 * math.random(0, 12)
    )
  )
  program:signal "CONT"
  local status, output = program:wait()
  assert.equal(1, status, output)
  support.assert_contains(output, "To go on: ")
  sbx.fs.remove(self.site.path .. "/ballast")
  self:settle()
end

-- It answers badly, and then goes away in the middle of the run and comes back at another port.
function Arena:break_endpoint(fault_count)
  self.endpoint:__close()
  self.endpoint = serve(fault_count)
  local program <close> = self:start_trials()
  self.endpoint:__close()
  self.endpoint = serve(fault_count)
  assert.equal(1, program:wait())
  self:settle()
end

function Arena:__close()
  local _ <close> = self.site
  local _ <close> = self.endpoint
end

return chaos
