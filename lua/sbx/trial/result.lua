-- From a trial's verdict, or whatever else ends it, to its result and the blame. Runs and
-- regradings both come this way.
local Trial = require "sbx.trial"
local UsageMonitor = require "sbx.trial.usage"
local answer_keys = require "sbx.trial.answer_keys"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local grading = require "sbx.trial.grading"
local json = require "sbx.util.json"
local scripts = require "sbx.suite.script"
local suites = require "sbx.suite"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"

local results = {}

---Something for a person to read. Only one that a tool call raised has a step and a pattern.
---@alias sbx.ResultFlag { text: string, step?: integer, pattern?: string }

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
---@field judge? { model: string, steps: integer, tokens: sbx.Tokens, cost?: number }
---@field prompt? sbx.PromptHashes
---@field flags? sbx.ResultFlag[]
---@field workspace? string
---@field seconds { total: number, agent: number, grading: number }
---@field resources? table<sbx.Role, sbx.Consumption>
---@field sandboxes? sbx.SandboxRecord[]
---@field time_limit? number
---@field graded? sbx.Graded
---@field kept? string the id of its last state, in the cache folder
---@field redacted? true a saved submission lacks a secret that the graded one had
---@field dockerfiles? table<string, string>
---@field graders_dockerfiles? string[] those of them that no workspace was made from
---@field details table
---@field folder string
---@field finished_at string
---@field regraded? { folder: string, original: table }
---@field aborted? string only while regrading: the reason with which the grader gave up
---@field packet? string where in the vault it was pulled from

---@param seconds number
---@return number
local function to_milliseconds(seconds)
  return math.floor(seconds * 1000 + 0.5) / 1000
end

---@param path string
---@param folder string both are real paths
---@return string
local function relative(path, folder)
  local up = ""
  folder = folder:gsub("/?$", "/", 1)
  while path:sub(1, #folder) ~= folder do
    folder, up = folder:match "^(.*/)[^/]+/$", up .. "../"
  end
  return up .. path:sub(#folder + 1)
end

---Paths start at the script's folder, so that they hold when a suite moves with its Dockerfiles.
---@param used table<string, string> hashes by real path
---@param script string
---@return table<string, string>
local function dockerfile_hashes(used, script)
  local recorded, own = {}, script:match "[^/]*$":gsub("%.lua$", "") .. "/"
  for file, hash in pairs(used) do
    local path = relative(file, fs.real_path(scripts.folder(script)) or "/")
    recorded[path] = path:sub(1, #own) ~= own and hash or nil
  end
  return recorded
end

---@param result table
---@param all table<string, string>
---@param of_workspace table<string, string>
local function set_dockerfiles(result, all, of_workspace)
  local of_graders = {}
  for _, path in ipairs(text.sorted_keys(all)) do
    if not of_workspace[path] then
      table.insert(of_graders, path)
    end
  end
  result.dockerfiles, result.graders_dockerfiles = next(all) and all, of_graders[1] and of_graders
end

---@param state sbx.TrialState
---@param play fun(trial: sbx.Trial): sbx.Verdict
---@return sbx.Verdict
local function verdict_of(state, play)
  local _ <close> = state
  local verdict = suites.check_verdict(play(Trial.new(state)), "run")
  local writable, problem = pcall(json.encode, { verdict.details })
  if not writable then
    errors.misuse("the verdict's details cannot be saved: %s", problem)
  end
  grading.note_flags(state, verdict)
  return tables.merge(verdict, {
    reason = state.secrets:hide(verdict.reason),
    details = state.secrets:hide(verdict.details),
  })
end

---Plays a trial to its end, and gives the fields of its result that grading decides.
---@param state sbx.TrialState
---@param play fun(trial: sbx.Trial): sbx.Verdict
---@return table fields
---@return sbx.Error? failure what they have for their `error`
local function judge(state, play)
  local finished, verdict = xpcall(verdict_of, errors.traced, state, play)
  -- A suite may have caught the interruption, and then its verdict means nothing.
  concurrent.sleep(0)

  local fields = { outcome = "error", score = json.null, details = {}, turns = state.turns }
  local failure = not finished and verdict or nil ---@type any
  if failure then
    state.files.write("error.txt", ("%s\n%s\n"):format(failure.message, failure.traceback))
    if grading.lacks_user_by_agent(state, failure) then
      failure.blame = "model"
    end
    -- Nothing can be the model's doing before it has had a turn.
    if failure.blame == "model" and state.agent_started then
      fields.outcome, fields.score = "fail", 0
    end
  else
    fields.outcome = verdict.skipped and "skipped" or verdict.score == 1 and "pass" or "fail"
    fields.score = not verdict.skipped and verdict.score or json.null
    fields.reason, fields.details =
      state.cut_off or verdict.reason or json.null, verdict.details or {}
  end
  local fault = fields.outcome == "fail" and state.sandboxes:fault_of_host(state.graded == "live")
  if fault then
    fields.outcome, fields.score, failure = "error", json.null, fault
  end
  if failure then
    fields.reason = failure.code
    local message = state.secrets:hide(failure.message)
    fields.error = { code = failure.code, blame = failure.blame, message = message }
  end
  local meter = state.judge
  fields.judge = meter
    and { model = meter.model.name, steps = meter.steps, tokens = meter.tokens, cost = meter.cost }
  local sandboxes, script = state.sandboxes, state.setup.script
  fields.resources, fields.sandboxes =
    UsageMonitor.totals(sandboxes.monitors), state.secrets:hide(sandboxes:describe())
  local of_workspace = dockerfile_hashes(sandboxes.dockerfiles.workspace, script)
  local all = tables.merge(dockerfile_hashes(sandboxes.dockerfiles.graders, script), of_workspace)
  set_dockerfiles(fields, all, of_workspace)
  return fields, failure
end

---@param of_calls? sbx.ResultFlag[]
---@param of_verdicts sbx.ResultFlag[]
---@return sbx.ResultFlag[]?
local function all_flags(of_calls, of_verdicts)
  if not of_calls then
    return of_verdicts[1] and of_verdicts
  end
  local all = json.array()
  for _, flag in ipairs(of_calls) do
    if json.get("number", flag, "step") then
      table.insert(all, flag)
    end
  end
  return table.move(of_verdicts, 1, #of_verdicts, #all + 1, all)
end

---Runs a trial. Raises only if the run is interrupted, or its folder cannot be written.
---@param state sbx.TrialState
---@return sbx.TrialResult
function results.of_trial(state)
  local setup, job, context, started = state.setup, state.job, state.context, core.now()
  local fields = judge(state, function(trial)
    if job.skip then
      return { skipped = true, reason = job.skip.reason, details = { problem = job.skip.problem } }
    end
    return setup.suite.run(job.task, trial)
  end)
  local meter = context.meter
  if setup.agent.uses_model then
    local steps = state.has_worked and context.trajectory.steps or {}
    fields.metered = next(setup.agent_settings.access or {}) == nil
    fields.flags = answer_keys.flags(state.secrets:hide(steps), setup.suite.answer_keys)
  end
  fields.flags = all_flags(fields.flags, state.flags)
  return tables.merge(fields, {
    task = job.task.id,
    group = job.group,
    agent = setup.agent.name,
    model = job.model or json.null,
    attempt = job.attempt,
    steps = meter and meter.steps or 0,
    tokens = meter and meter.tokens or { input = 0, output = 0, cached = 0, reasoning = 0 },
    cost = meter and meter.cost,
    prompt = meter and meter.prompts.main,
    workspace = state.sandboxes.kept_folder,
    time_limit = job.limits.time,
    graded = state.graded,
    kept = state.keeper:settle(fields.outcome),
    redacted = state.redacted,
    seconds = {
      total = to_milliseconds(core.now() - started),
      agent = to_milliseconds(context.clock:used()),
      grading = to_milliseconds(state.grading_seconds),
    },
    folder = state.files.folder,
    finished_at = os.date("!%Y-%m-%dT%H:%M:%SZ"),
  })
end

---The workspaces as they were, and the graders as they are now.
---@param earlier sbx.TrialResult
---@param now? sbx.SandboxRecord[]
---@return sbx.SandboxRecord[]?
local function sandboxes_after_regrading(earlier, now)
  local all = {}
  for _, entry in ipairs(json.get("table", earlier, "sandboxes") or {}) do
    if json.get("string", entry, "role") == "workspace" then
      table.insert(all, entry)
    end
  end
  for _, entry in ipairs(now or {}) do
    table.insert(all, entry)
  end
  return all[1] and all
end

---An earlier result with a new verdict. Raises for what is not the model's doing.
---@param state sbx.TrialState
---@param earlier sbx.TrialResult
---@param replay fun(trial: sbx.Trial): sbx.Verdict
---@return sbx.TrialResult
function results.of_regrading(state, earlier, replay)
  state.agent_started, state.had_its_users = true, earlier.reason ~= "unknown_user"
  local fields, failure = judge(state, replay)
  if fields.outcome == "error" then
    error(failure)
  end
  local result = tables.merge(earlier, fields)
  local agents = {
    workspace = json.get("table", earlier, "resources", "workspace"),
    services = json.get("table", earlier, "resources", "services"),
  }
  local used = tables.merge(fields.resources, agents)
  -- The workspace's Dockerfiles count as they were then, and only a grader's as they are today.
  local kept = tables.merge(agents.workspace and json.get("table", earlier, "dockerfiles"))
  for _, path in ipairs(json.get("table", earlier, "graders_dockerfiles") or {}) do
    kept[path] = nil
  end
  set_dockerfiles(result, tables.merge(fields.dockerfiles, kept), kept)
  result.flags = all_flags(json.get("table", earlier, "flags"), state.flags)
  result.error, result.judge = fields.error, fields.judge
  result.resources = next(used) and used
  result.sandboxes = sandboxes_after_regrading(earlier, fields.sandboxes)
  result.seconds =
    tables.merge(earlier.seconds, { grading = to_milliseconds(state.grading_seconds) })
  return result
end

return results
