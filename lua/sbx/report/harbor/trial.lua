-- One finished trial, as a job folder of Harbor's holds it: a result, and files.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local evidence = require "sbx.report.evidence"
local files = require "sbx.report.files"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

local trial = {}

local LONGEST_NAME = 32
local TIME = "^(%d%d%d%d)-(%d%d)-(%d%d)T(%d%d):(%d%d):(%d%d)Z$"

---Archives that are unpacked, by the folder that they fill.
local ARCHIVES =
  { ["agent.tar"] = "agent", ["verifier.tar"] = "verifier", ["artifacts.tar"] = "artifacts" }

---Where the viewer looks for a file. Any other is shown as an artifact.
local FOLDERS = {
  ["trajectory.json"] = "agent",
  ["prompt.json"] = "agent",
  ["agent.log"] = "agent",
  ["agent.stderr"] = "agent",
  ["grader.log"] = "verifier",
  ["judge.json"] = "verifier",
  ["test-stdout.txt"] = "verifier",
  ["ctrf.json"] = "verifier",
  ["reward.txt"] = "verifier",
  ["reward.json"] = "verifier",
}

local VERIFIER_MODES = { live = "shared", snapshot = "shared", apart = "separate" }

---@param time? string as a run folder has it, in UTC
---@param seconds? number
---@return string? earlier by so many seconds; nil if either is missing or damaged
function trial.time_before(time, seconds)
  local year, month, day, hour, min, sec = (time or ""):match(TIME)
  if not year or not seconds or seconds < 0 or seconds > 1 << 30 then
    return nil
  end
  -- os.time reads both dates as local ones, so the zone cancels out.
  local read = os.time {
    year = year,
    month = month,
    day = day,
    hour = hour,
    min = min,
    sec = sec,
    isdst = false,
  }
  local zone = os.time(os.date("!*t", read) --[[@as osdateparam]]) - read
  local milliseconds = (read - zone) * 1000 - math.floor(seconds * 1000 + 0.5)
  return os.date("!%Y-%m-%dT%H:%M:%S", milliseconds // 1000)
    .. (".%03dZ"):format(milliseconds % 1000)
end

---A result has durations, and one time. So the phases are placed back to back, up to its end.
---@param written table
---@param result sbx.TrialResult
local function add_times(written, result)
  local function before_end(seconds)
    return trial.time_before(json.get("string", result, "finished_at"), seconds)
  end
  local grading = json.get("number", result, "seconds", "grading") or 0
  written.started_at = before_end(json.get("number", result, "seconds", "total"))
  written.finished_at = before_end(0)
  written.agent_execution =
    { started_at = before_end(grading + result.seconds.agent), finished_at = before_end(grading) }
  written.verifier = { started_at = before_end(grading), finished_at = before_end(0) }
end

---`reward` is always the score, so that the viewer's mean is the report's.
---@param result sbx.TrialResult
---@return table<string, number>
local function rewards_of(result)
  local rewards = {}
  for key, value in pairs(json.get("table", result, "details", "rewards") or {}) do
    if type(key) == "string" and type(value) == "number" then
      rewards[key] = value
    end
  end
  rewards.reward = result.score
  return rewards
end

---@param result sbx.TrialResult an error, or one that was skipped
---@param time string
---@return table
local function exception_of(result, time)
  local reason = json.get("string", result, "details", "problem")
    or json.get("string", result, "reason")
    or result.outcome
  return {
    exception_type = json.get("string", result, "error", "code") or result.outcome,
    exception_message = json.get("string", result, "error", "message") or reason,
    exception_traceback = "",
    occurred_at = time,
  }
end

---@param result sbx.TrialResult
---@return table
local function spending_of(result)
  local spending = {
    cost_usd = json.get("number", result, "cost"),
    metadata = { outcome = result.outcome, reason = result.reason, flags = result.flags },
  }
  if result.metered ~= false then
    spending.n_input_tokens = json.get("number", result, "tokens", "input")
    spending.n_cache_tokens = json.get("number", result, "tokens", "cached")
    spending.n_output_tokens = json.get("number", result, "tokens", "output")
  end
  return spending
end

---A name in Harbor's manner, but the same each time.
---@param subject sbx.Subject
---@param slot sbx.Slot
---@return string
function trial.name(subject, slot)
  local task = slot.task:gsub("[^%w_-]+", "_"):sub(1, LONGEST_NAME)
  return task
    .. "__"
    .. core.sha256(json.encode { subject.name, slot.task, slot.attempt }):sub(1, 12)
end

---What the trial's result.json holds.
---@param subject sbx.Subject
---@param slot sbx.Slot
---@param job { path: string, started_at: string }
---@return table
function trial.result(subject, slot, job)
  local result, record, name = assert(slot.result), slot.run.record, trial.name(subject, slot)
  local version = json.get("string", record, "agent", "version")
    or json.get("string", record, "version")
  local written = {
    id = core.uuid(),
    task_name = slot.task,
    trial_name = name,
    trial_uri = ("file://%s/%s"):format(job.path, name),
    task_id = { path = slot.task },
    task_checksum = json.get("string", record, "data", "hash") or record.suite.hash,
    source = record.suite.name,
    config = {
      task = { path = slot.task, source = record.suite.name },
      trial_name = name,
      agent = { name = record.agent.name, model_name = slot.model },
    },
    agent_info = {
      name = record.agent.name,
      version = version or "unknown",
      model_info = slot.model and { name = slot.model },
    },
    agent_result = spending_of(result),
    verifier_environment_mode = VERIFIER_MODES[result.graded],
  }
  add_times(written, result)
  if result.score == json.null then
    written.exception_info = exception_of(result, written.finished_at or job.started_at)
  else
    written.verifier_result = { rewards = rewards_of(result) }
  end
  return written
end

---@param slot sbx.Slot
---@return string
local function log_of(slot)
  local sections = {}
  for position, part in ipairs(evidence.verdict(slot)) do
    sections[position] = ("%s\n%s\n"):format(part.title, part.text)
  end
  return text.printable(table.concat(sections, "\n"))
end

---The trial's other files. What came out of a sandbox lies below what the host wrote.
---@param slot sbx.Slot
---@return sbx.Tree
function trial.files(slot)
  local unpacked, own = trees.new(), trees.new { ["trial.log"] = log_of(slot) }
  for name, path in pairs(files.paths(slot)) do
    local bytes = errors.must(fs.read(path))
    local step, plain = name:match "^(step%-%d+)%.(.+)"
    local within = step and "/" .. step or ""
    plain = plain or name
    local archived = ARCHIVES[plain] and trees.unpack(bytes)
    if archived then
      trees.graft(unpacked, ARCHIVES[plain] .. within, archived)
    elseif name == "error.txt" then
      own:write("exception.txt", bytes)
    else
      own:write(("%s%s/%s"):format(FOLDERS[plain] or "artifacts", within, plain), bytes)
    end
  end
  local all = unpacked:overlay(own):filter(function(_, entry)
    return entry.kind == "file"
  end)
  local output = all:read "verifier/test-stdout.txt" or all:read "verifier/grader.log"
  if output then
    all = all:overlay(trees.new { ["verifier/test-stdout.txt"] = text.valid(output) })
  end
  return all
end

return trial
