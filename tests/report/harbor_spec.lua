local made = require "report.made"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local function read_json(path)
  return assert(sbx.json.decode(assert(sbx.fs.read(path))))
end

-- Writes the job of the run in `folder`. Returns its result, and its trials' results and files.
local function job_of(folder, env)
  local arguments = { "report", "run", "--format=harbor", "--out=jobs/a" }
  local ran = support.sbx_lua(arguments, { cwd = folder.path, env = env })
  assert.same({ 0, "" }, { ran.code, ran.stderr })
  local job, trials = folder.path .. "/jobs/a/", {}
  for _, name in ipairs(sbx.fs.list(job)) do
    if sbx.fs.kind(job .. name) == "folder" then
      local trial = read_json(job .. name .. "/result.json")
      trial.files = assert(sbx.fs.tree(job .. name))
      table.insert(trials, trial)
    end
  end
  return read_json(job .. "result.json"), trials
end

local function trial_of(given, env)
  local folder <close> = support.folder()
  made.run(folder.path .. "/run", { m = { a = { given } } })
  local _, trials = job_of(folder, env)
  return trials[1]
end

describe("a job for Harbor", function()
  it("counts every trial, and leaves errors out of the mean", function()
    local folder <close> = support.folder()
    local erred = { score = "error", error = { code = "engine_down", message = "Gone." } }
    made.run(folder.path .. "/run", { m = { a = { 1, 0.5 }, b = { erred } } })
    local job, trials = job_of(folder)
    local stats, eval = job.stats, job.stats.evals.bash__m__quiz
    assert.same({ 4, 3, 1, 1, 300 }, {
      job.n_total_trials,
      stats.n_completed_trials,
      stats.n_errored_trials,
      stats.n_pending_trials,
      stats.n_input_tokens,
    })
    assert.same({ 2, 1, 0.75 }, { eval.n_trials, eval.n_errors, eval.metrics[1].mean })
    assert.same({ engine_down = { trials[3].trial_name } }, eval.exception_stats)
    assert.equal("Gone.", trials[3].exception_info.exception_message)
    assert.is_nil(trials[3].verifier_result)
  end)

  it("says why a task was skipped", function()
    local trial = trial_of { score = "skipped", details = { problem = "it needs a GPU" } }
    local exception = trial.exception_info
    assert.same(
      { "skipped", "it needs a GPU" },
      { exception.exception_type, exception.exception_message }
    )
  end)

  it("gives the score as the reward, whatever the verifier said", function()
    local rewards = { reward = 1, style = 7, note = "no number" }
    local trial = trial_of { score = 0, details = { rewards = rewards } }
    assert.same({ reward = 0, style = 7 }, trial.verifier_result.rewards)
  end)

  it("has the same times in every zone", function()
    for _, zone in ipairs { "UTC0", "EST5EDT,M3.2.0,M11.1.0", "IST-5:30" } do
      local seconds = { total = 61.25, agent = 2, grading = 1 }
      local trial = trial_of(
        { score = 1, finished_at = "2026-07-01T00:00:01Z", seconds = seconds },
        { TZ = zone }
      )
      assert.equal("2026-06-30T23:58:59.750Z", trial.started_at)
      assert.same(
        { started_at = "2026-06-30T23:59:58.000Z", finished_at = "2026-07-01T00:00:00.000Z" },
        trial.agent_execution
      )
    end
  end)

  it("unpacks a sandbox's files below the host's, and without links", function()
    local logs = sbx.tree { ["trajectory.json"] = "forged", ["oracle.txt"] = "Done." }
    logs.entries.link = { kind = "link", mode = 511, target = "../result.json" }
    local files = trial_of({
      score = 1,
      files = {
        ["trajectory.json"] = "true",
        ["agent.tar"] = sbx.archive.pack(logs),
        ["artifacts.tar"] = "damaged",
        ["grader.log"] = "ok \255",
      },
    }).files
    assert.same({
      "agent/oracle.txt",
      "agent/trajectory.json",
      "artifacts/artifacts.tar",
      "config.json",
      "result.json",
      "trial.log",
      "verifier/grader.log",
      "verifier/test-stdout.txt",
    }, files:paths())
    assert.equal("true", files:read "agent/trajectory.json")
    assert.equal("ok \u{FFFD}", files:read "verifier/test-stdout.txt")
  end)

  it("gives each step's files a folder", function()
    local archive = sbx.archive.pack(sbx.tree { ["app/a"] = "made" })
    local saved = { ["step-2.artifacts.tar"] = archive, ["step-2.test-stdout.txt"] = "tested" }
    local files = trial_of({ score = 1, files = saved }).files
    assert.equal("made", files:read "artifacts/step-2/app/a")
    assert.equal("tested", files:read "verifier/step-2/test-stdout.txt")
  end)

  it("gives tasks of like names folders of their own, inside the job", function()
    local folder <close> = support.folder()
    made.run(
      folder.path .. "/run",
      { m = { ["../a"] = { 1 }, ["./a"] = { 0 } }, n = { ["./a"] = { 0 } } }
    )
    assert.equal(3, #select(2, job_of(folder)))
    assert.same({ "a" }, sbx.fs.list(folder.path .. "/jobs"))
  end)

  it("shows a grader's flags, as other reports do", function()
    local folder <close> = support.folder()
    local flags = { { pattern = "edited_tests", text = "It changed a test." }, { text = "Odd." } }
    made.run(folder.path .. "/run", { m = { a = { { score = 1, flags = flags } } } })
    local _, trials = job_of(folder)
    contains(
      trials[1].files:read "trial.log",
      "flag: edited_tests\nIt changed a test.\n\nflag\nOdd."
    )
    local told = made.report(folder, { "run", "--task=a" })
    contains(told, "flag: edited_tests")
    contains(told, "1 trial flagged")
  end)

  it("is refused where it would replace files, or mix two runs of one model", function()
    local folder <close> = support.folder { file = "" }
    made.run(folder.path .. "/one", { m = { a = { 1 } } })
    made.run(folder.path .. "/two", { m = { a = { 0 } } })
    for message, arguments in pairs {
      ["writes a folder; name it"] = {},
      ["one already exists"] = { "--out=one" },
      ["file already exists"] = { "--out=file" },
      ["m (one) and m (two) have the same suite, agent and model"] = { "two", "--out=job" },
    } do
      local ran = support.sbx_lua(
        { "report", "--format=harbor", "one", table.unpack(arguments) },
        { cwd = folder.path }
      )
      assert.equal(2, ran.code)
      contains(ran.stderr, message)
    end
    assert.same({ "file", "one", "two" }, sbx.fs.list(folder.path))
  end)
end)
