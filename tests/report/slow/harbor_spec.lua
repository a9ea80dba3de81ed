-- Job folders, as Harbor's own viewer serves them.
local made = require "report.made"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local PYTHON = assert(os.getenv "SBX_TEST_HARBOR_PYTHON", "./dev test --full installs Harbor")
local HARBOR = PYTHON:gsub("python$", "harbor")
local OFFLINE = { HARBOR_TELEMETRY = "0", LITELLM_LOCAL_MODEL_COST_MAP = "True" }

local SUITE = runs.quiz(runs.tasks { "org/right", "wrong", "erring" } .. [[
  grade = function(task, reply, trial)
    assert(task.id ~= "erring", "the grader broke")
    trial:save("test-stdout.txt", "checked " .. task.id)
    trial:save("artifacts.tar", sbx.archive.pack(sbx.tree { ["app/out.txt"] = reply }))
    return { score = reply == task.id and 1 or 0, details = { rewards = { style = 0.25 } } }
  end,
]])

describe("Harbor's viewer", function()
  local folder, viewer, address

  local function get(path)
    local response = assert(sbx.http.request { url = address .. "/api/jobs" .. path })
    assert(response.status == 200, response.body)
    return sbx.json.decode(response.body) or response.body
  end

  local function trials_of(job)
    local by_task = {}
    for _, trial in ipairs(get(("/%s/trials"):format(job)).items) do
      by_task[trial.task_name] = trial
    end
    return by_task
  end

  setup(function()
    folder = support.folder()
    sbx.fs.make_folder(folder.path .. "/jobs")
    viewer = support.background(
      { HARBOR, "view", "jobs", "--jobs", "--no-build", "--port=18400-18499" },
      { cwd = folder.path, env = OFFLINE }
    )
    address = viewer:await "running on (http://127%.0%.0%.1:%d+)"
  end)

  teardown(function()
    local _ <close> = folder
    local _ <close> = viewer
  end)

  it("serves a run's trials, with their rewards, trajectories, logs and artifacts", function()
    local says = model.says "org/right"
    local endpoint <close> = model.serve { says, says, says }
    local run <close> = runs.of(SUITE, endpoint:flags { "--price=1,2" })
    made.report(folder, { run.path, "--format=harbor", "--out=jobs/quiz" })

    local job, row = get("?q=quiz").items[1], run:json("summary.json").rows[1]
    assert.same({ 3, 3, 1 }, { job.n_total_trials, job.n_completed_trials, job.n_errored_trials })
    assert.same({ { "quiz" }, { "bash" }, { row.model } }, { job.datasets, job.agents, job.models })
    assert.equal(0.5, select(2, next(job.evals)).metrics[1].mean)
    assert.equal(row.tokens.output, job.total_output_tokens)
    assert.near(row.cost, job.total_cost_usd, 1e-12)

    local trials = trials_of "quiz"
    assert.same(
      { 1, 0, sbx.json.null },
      { trials["org/right"].reward, trials.wrong.reward, trials.erring.reward }
    )
    support.assert_contains(
      get("/quiz/trials/" .. trials.erring.name).exception_info.exception_message,
      "the grader broke"
    )

    local right = "/quiz/trials/" .. trials["org/right"].name
    local steps = get(right .. "/trajectory").steps
    assert.same({ reward = 1, style = 0.25 }, get(right).verifier_result.rewards)
    assert.equal("org/right", steps[#steps].message)
    assert.equal("checked org/right", get(right .. "/verifier-output").stdout)
    assert.equal("app/out.txt", get(right .. "/artifacts").files[1].path)
    assert.equal("org/right", get(right .. "/files/artifacts/app/out.txt"))
  end)

  it("serves a run with no model, and a skipped task", function()
    local suite = runs.quiz(runs.tasks { "a", "b" } .. [[
      run = function(task, trial)
        if task.id == "b" then return { skipped = true, reason = "needs a GPU" } end
        return trial:ask { prompt = "Say a", reference = "a" }
      end,
    ]])
    local run <close> = runs.of(suite, { "--agent=oracle" })
    made.report(folder, { run.path, "--format=harbor", "--out=jobs/oracle" })
    local trials = trials_of "oracle"
    assert.same(
      { "oracle", 1, "skipped" },
      { trials.a.agent_name, trials.a.reward, trials.b.error_type }
    )
    assert.equal(
      "needs a GPU",
      get("/oracle/trials/" .. trials.b.name).exception_info.exception_message
    )
  end)

  it("serves an unfinished run of the first release", function()
    local run = support.ROOT .. "/tests/results/fixtures/format-1/run"
    made.report(folder, { run, "--format=harbor", "--out=jobs/released" })
    local trials = trials_of "released"
    assert.same(
      { 1, 0, "provider_unavailable" },
      { trials.passes.reward, trials.fails.reward, trials.errs.error_type }
    )
    assert.equal(1, get("/released").stats.n_pending_trials)
  end)
end)
