-- Takes one trial through its turns again, with its saved submissions in place of the agent.
local Trial = require "sbx.trial"
local UsageMonitor = require "sbx.trial.usage"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local judging = require "sbx.trial.judge"
local suites = require "sbx.suite"
local trees = require "sbx.host.tree"

local turns = {}

---A submission was within its suite's limits when it was saved.
local ANY_SIZE = { max_entries = 10000000 }

---What the run itself made of a trial, whatever regradings came after.
---@class sbx.History
---@field submissions (string|false)[] a path for each turn; false if nothing could be collected
---@field cut_off? string what stopped the agent in its last turn

---@param run sbx.RunReader
---@param folder? string
---@param number integer
---@return string?
local function submission_path(run, folder, number)
  local stem = ("%s/submission-%d"):format(folder, number)
  return run:locate(stem .. ".tar") or run:locate(stem .. ".txt")
end

---@param run sbx.RunReader
---@param folder? string the trial's
---@param result sbx.TrialResult as the run wrote it
---@return sbx.History?
---@return string? obstacle why its verdict cannot be had from its submissions
function turns.history(run, folder, result)
  local submissions, last = {}, result.turns[#result.turns] or {}
  for number, turn in ipairs(result.turns) do
    submissions[number] = submission_path(run, folder, number) or false
    if not submissions[number] and turn.reason ~= "bad_submission" then
      return nil, "a submission is missing"
    end
  end
  local ungraded = submission_path(run, folder, #submissions + 1)
  -- Without error.txt, the folder is that of a later try, which was interrupted.
  if ungraded and run:locate(("%s/error.txt"):format(folder)) then
    table.insert(submissions, ungraded)
    return { submissions = submissions }
  elseif #submissions == 0 then
    return nil, "there is no submission"
  elseif result.error then
    return nil, "an error came before the last submission"
  elseif last.score ~= json.get("number", result, "score") then
    return nil, "the suite's run function gave the score"
  end
  local reason = json.get("string", result, "reason")
  return { submissions = submissions, cut_off = reason ~= last.reason and reason or nil }
end

---@param path string
---@return sbx.Submission
local function load(path)
  local bytes = errors.must(fs.read(path))
  if not path:find "%.tar$" then
    return bytes
  end
  local tree, problem = trees.unpack(bytes, ANY_SIZE)
  return errors.must(tree, ("%s is damaged: %s"):format(path, problem), "bad_archive")
end

---@param state sbx.TrialState
---@param history sbx.History
---@return sbx.Verdict
local function replay(state, history)
  local _ <close> = concurrent.defer(function()
    for _, box in ipairs(state.boxes) do
      box:close()
    end
  end)
  local trial, grade, verdict = Trial.new(state), state.config.suite.grade, nil
  ---@cast grade -?
  for number, path in ipairs(history.submissions) do
    verdict = path and suites.check_verdict(grade(trial.task, load(path), trial), "grade")
      or { score = 0, reason = "bad_submission" }
    state.turns[number] = { score = verdict.score, reason = verdict.reason }
    trial:log(suites.show_verdict(verdict, number))
    if verdict.skipped or verdict.score == 1 then
      break
    end
  end
  json.encode { verdict.details } -- raises here if they cannot be saved
  return verdict
end

---On a full disk a grader's writes fail, which says nothing of the submission.
---@param monitors sbx.UsageMonitor[]
local function check_not_starved(monitors)
  for _, monitor in ipairs(monitors) do
    if monitor.starved then
      local message = "the engine's disk was full, so the trial's score would mean nothing"
      error(errors.new("disk_full", "infrastructure", message))
    end
  end
end

---Sets the fields of a result that grading decides. What is not the model's doing is raised.
---@param state sbx.TrialState
---@param history sbx.History
---@param result sbx.TrialResult
function turns.grade(state, history, result)
  local started = core.now()
  local finished, verdict = xpcall(replay, errors.traced, state, history)
  -- A suite may have caught the interruption, and then its verdict means nothing.
  concurrent.sleep(0)

  result.error, result.turns, result.judge = nil, state.turns, judging.spending(state)
  result.seconds.grading = math.floor((core.now() - started) * 1000 + 0.5) / 1000
  local used = UsageMonitor.totals(state.monitors) or {}
  used.workspace = json.get("table", result, "resources", "workspace")
  result.resources = next(used) and used
  if not finished then
    local failure = verdict --[[@as sbx.Error]]
    if failure.blame ~= "model" then
      error(failure)
    end
    result.error = { code = failure.code, blame = failure.blame, message = failure.message }
    verdict = { score = 0, reason = failure.code }
  end
  local cut_off = #state.turns == #history.submissions and history.cut_off
  result.outcome = verdict.skipped and "skipped" or verdict.score == 1 and "pass" or "fail"
  result.score = not verdict.skipped and verdict.score or json.null
  result.reason, result.details = cut_off or verdict.reason or json.null, verdict.details or {}
  if result.outcome == "fail" then
    check_not_starved(state.monitors)
  end
end

return turns
