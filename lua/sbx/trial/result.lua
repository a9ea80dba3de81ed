-- Runs a trial to its end, whatever happens in it, and decides who is to blame.
local Clock = require "sbx.trial.clock"
local Meter = require "sbx.model.meter"
local Prompts = require "sbx.model.prompts"
local RunWriter = require "sbx.results.writer"
local Trajectory = require "sbx.trial.trajectory"
local Trial = require "sbx.trial"
local UsageMonitor = require "sbx.trial.usage"
local answer_keys = require "sbx.trial.answer_keys"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local dockerfiles = require "sbx.run.dockerfiles"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local judging = require "sbx.trial.judge"
local suites = require "sbx.suite"

local outcome = {}

---The part of a trial that suites do not see.
---@class sbx.TrialState
---@field config sbx.RunConfig
---@field job sbx.Job
---@field store sbx.RunWriter
---@field images sbx.RunImages
---@field folder string
---@field clock sbx.Clock
---@field trajectory sbx.Trajectory
---@field meter? sbx.Meter
---@field judge? sbx.Meter
---@field talk? sbx.Conversation that of turn:ask
---@field agents_own table
---@field boxes sbx.Sandbox[]
---@field monitors sbx.UsageMonitor[]
---@field dockerfiles table<string, string> of its sandboxes: hashes by real path
---@field turns { score?: number, reason?: string }[]
---@field grading_seconds number
---@field agent_started? boolean
---@field has_worked? boolean in a sandbox
---@field workspace? string the host's folder that it worked in
---@field cut_off? string

---One line of results.jsonl.
---@class sbx.TrialResult
---@field task string
---@field group? string
---@field agent string
---@field model string|table json.null for an agent that uses none
---@field attempt integer
---@field outcome "pass"|"fail"|"error"|"skipped"
---@field score number|table json.null for an error or a skipped trial
---@field reason string|table
---@field error? { code: string, blame: sbx.Blame, message: string }
---@field turns { score?: number, reason?: string }[]
---@field steps integer
---@field tokens sbx.Tokens
---@field cost? number dollars
---@field metered? boolean for an agent that uses a model
---@field judge? sbx.JudgeSpending
---@field prompt? sbx.PromptHashes
---@field flags? sbx.AnswerKeyFlag[]
---@field workspace? string
---@field seconds { total: number, agent: number, grading: number }
---@field resources? table<sbx.Role, sbx.Consumption>
---@field dockerfiles? table<string, string>
---@field details table
---@field folder string
---@field finished_at string
---@field packet? string where in the vault it was pulled from

---@param config sbx.RunConfig
---@param job sbx.Job
---@param store sbx.RunWriter
---@param images sbx.RunImages
---@return sbx.TrialState
local function begin(config, job, store, images)
  local folder = RunWriter.trial_folder(job.task.id, job.model or config.agent.name, job.attempt)
  local clock = Clock.new(config.limits.time --[[@as number]])
  local trajectory = Trajectory.new(config.agent, job.model, store, folder .. "/trajectory.json")
  local meter = config.served
    and Meter.new {
      model = config.served[job.model],
      budgets = config.budgets,
      clock = clock,
      trajectory = trajectory,
      prompts = Prompts.new(function(document)
        store:write(folder .. "/prompt.json", document)
      end),
    }
  return {
    config = config,
    job = job,
    store = store,
    images = images,
    folder = folder,
    clock = clock,
    trajectory = trajectory,
    meter = meter,
    agents_own = {},
    boxes = {},
    monitors = {},
    dockerfiles = {},
    turns = json.array(),
    grading_seconds = 0,
  }
end

---@param state sbx.TrialState
---@return sbx.Verdict
local function play(state)
  local _ <close> = concurrent.defer(function()
    for _, box in ipairs(state.boxes) do
      box:close()
    end
    state.trajectory:save()
  end)
  local verdict = state.config.suite.run(state.job.task, Trial.new(state))
  verdict = suites.check_verdict(verdict, "run")
  local writable, problem = pcall(json.encode, { verdict.details })
  if not writable then
    errors.misuse("the verdict's details cannot be saved: %s", problem)
  end
  return verdict
end

---@param seconds number
---@return number
local function to_milliseconds(seconds)
  return math.floor(seconds * 1000 + 0.5) / 1000
end

---@param state sbx.TrialState
---@param seconds number
---@return sbx.TrialResult
local function unjudged_result(state, seconds)
  local meter = state.meter
  return {
    task = state.job.task.id,
    group = state.job.group,
    agent = state.config.agent.name,
    model = state.job.model or json.null,
    attempt = state.job.attempt,
    outcome = "error",
    score = json.null,
    reason = json.null,
    turns = state.turns,
    steps = meter and meter.steps or 0,
    tokens = meter and meter.tokens or { input = 0, output = 0, cached = 0, reasoning = 0 },
    cost = meter and meter.cost,
    judge = judging.spending(state),
    prompt = meter and meter.prompts.main,
    workspace = state.workspace,
    seconds = {
      total = to_milliseconds(seconds),
      agent = to_milliseconds(state.clock:used()),
      grading = to_milliseconds(state.grading_seconds),
    },
    resources = UsageMonitor.totals(state.monitors),
    dockerfiles = dockerfiles.for_result(state.dockerfiles, state.config.script),
    details = {},
    folder = state.folder,
    finished_at = os.date("!%Y-%m-%dT%H:%M:%SZ") --[[@as string]],
  }
end

---What a reader should know of how far a model's work can be trusted.
---@param result sbx.TrialResult
---@param state sbx.TrialState
local function add_caveats(result, state)
  local config, steps = state.config, state.has_worked and state.trajectory.steps or {}
  result.metered = next(config.agent.access or {}) == nil
  result.flags = answer_keys.flags(steps, config.suite.answer_keys)
end

---@param result sbx.TrialResult
---@param state sbx.TrialState
---@param verdict sbx.Verdict
local function judge_verdict(result, state, verdict)
  if verdict.skipped then
    result.outcome = "skipped"
  else
    result.outcome, result.score = verdict.score == 1 and "pass" or "fail", verdict.score
  end
  result.reason = state.cut_off or verdict.reason or json.null
  result.details = verdict.details or {}
end

---@param result sbx.TrialResult
---@param state sbx.TrialState
---@param failure sbx.Error
local function judge_failure(result, state, failure)
  result.reason = failure.code
  result.error = { code = failure.code, blame = failure.blame, message = failure.message }
  -- Nothing can be the model's doing before it has had a turn.
  if failure.blame == "model" and state.agent_started then
    result.outcome, result.score = "fail", 0
  end
  state.store:write(
    state.folder .. "/error.txt",
    ("%s\n%s\n"):format(failure.message, failure.traceback)
  )
end

---On a full disk writes fail well within the sandbox's limit, which is none of the model's doing.
---@param result sbx.TrialResult
---@param state sbx.TrialState
local function excuse_starvation(result, state)
  for _, monitor in ipairs(state.monitors) do
    if monitor.starved and result.outcome == "fail" then
      local message = "the engine's disk was full, so the trial's score would mean nothing"
      result.outcome, result.score, result.reason = "error", json.null, "disk_full"
      result.error = { code = "disk_full", blame = "infrastructure", message = message }
    end
  end
end

---Raises only if the run is interrupted, or its folder cannot be written.
---@param config sbx.RunConfig
---@param job sbx.Job
---@param store sbx.RunWriter
---@param images sbx.RunImages
---@return sbx.TrialResult
function outcome.of_trial(config, job, store, images)
  local state, started = begin(config, job, store, images), core.now()
  local finished, verdict = xpcall(play, errors.traced, state)
  -- A suite may have caught the interruption, and then its verdict means nothing.
  concurrent.sleep(0)

  local result = unjudged_result(state, core.now() - started)
  if config.player.uses_model then
    add_caveats(result, state)
  end
  if finished then
    judge_verdict(result, state, verdict)
  else
    judge_failure(result, state, verdict --[[@as sbx.Error]])
  end
  excuse_starvation(result, state)
  return result
end

return outcome
