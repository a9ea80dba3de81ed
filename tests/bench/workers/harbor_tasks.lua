-- Whole runs of trivial Harbor tasks under the oracle, by Harbor or by sbx-lua on SBX_ENGINE.
local FOLDER, PROGRAM = arg[0]:match "^(.*)/", arg[-1]
package.path = FOLDER .. "/?.lua;" .. package.path
local sbx = require "sbx"
local work = require "work"

local TASKS, AT_ONCE = 8, "2"

local VERIFIER = [[
#!/bin/bash
if [ "$(cat /tmp/answer)" = %d ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
]]

local function save_tasks(folder)
  local base = sbx.image(work.IMAGE).name
  for number = 1, TASKS do
    local task = sbx.tree {
      ["task.toml"] = "",
      ["instruction.md"] = ("Write %d to /tmp/answer.\n"):format(number),
      ["environment/Dockerfile"] = ("FROM %s\nWORKDIR /app\n"):format(base),
      ["solution/solve.sh"] = ("#!/bin/bash\necho %d >/tmp/answer\n"):format(number),
      ["tests/test.sh"] = VERIFIER:format(number),
    }
    task:save(("%s/task-%d"):format(folder, number))
  end
end

local function read_json(path)
  return assert(sbx.json.decode(assert(sbx.fs.read(path))))
end

local function seconds_between(from, to)
  local earlier, later = work
    .run({ "date", "-f-", "+%s.%N" }, { stdin = from .. "\n" .. to })
    :match "(%S+)\n(%S+)"
  return later - earlier
end

-- The share of its trials' time that Harbor's own records put after the verifier's end.
local function teardown_of(trials)
  local after, whole = 0, 0
  for _, trial in ipairs(trials) do
    after = after + seconds_between(trial.verifier.finished_at, trial.finished_at)
    whole = whole + seconds_between(trial.started_at, trial.finished_at)
  end
  return after / whole
end

local runners = {}

function runners.harbor(tasks, out)
  local harbor = os.getenv "BENCH_HARBOR"
  local sample = work.timed(work.run, {
    harbor,
    "run",
    "--path",
    tasks,
    "--agent=oracle",
    "-n",
    AT_ONCE,
    "--yes",
    "--jobs-dir",
    out,
    "--job-name=job",
  }, { timeout = "30m" })
  local trials = {}
  for _, name in ipairs(assert(sbx.fs.list(out .. "/job"))) do
    if name:find "^task%-" then
      local trial = read_json(("%s/job/%s/result.json"):format(out, name))
      assert(trial.exception_info == sbx.json.null, sbx.json.encode(trial.exception_info))
      assert(trial.verifier_result.rewards.reward == 1, name .. " did not pass")
      table.insert(trials, trial)
    end
  end
  assert(#trials == TASKS, "not every task was run")
  sample.teardown = teardown_of(trials)
  return sample
end

function runners.sbx_lua(tasks, out)
  local argv = { PROGRAM, "harbor", "--data", tasks, "--agent=oracle", "-j", AT_ONCE, "--out", out }
  local sample = work.timed(work.run, argv, { timeout = "30m" })
  assert(read_json(out .. "/summary.json").rows[1].pass == TASKS, "not every trial passed")
  return sample
end

local tasks <close> = sbx.fs.temporary_folder()

local function sample()
  local out <close> = sbx.fs.temporary_folder()
  return runners[arg[1]](tasks.path, out.path)
end

save_tasks(tasks.path)
sample() -- fills the caches of images
work.serve(sample)
