-- Scores a submission: the weights of the checkpoints it meets, less a penalty for the shortcut.
local Repository = require "git-surgery.repository"
local Site = require "git-surgery.site"
local changes = require "git-surgery.changes"
local evidence = require "git-surgery.evidence"
local python = require "git-surgery.python"

---What a checkpoint sees: the scored repositories by name, and a way to run their code.
---@class surgery.Final
---@field behaves fun(files: surgery.Files, examples: surgery.Examples): boolean
---@field [string] surgery.Repository

local PENALTY = 4

---A submission can make git fail, by lacking a branch for one. That is a "no", not an error.
---@param test surgery.Test
---@param final surgery.Final
---@param facts table
---@return boolean
local function holds(test, final, facts)
  local finished, answer = pcall(test, final, facts)
  if not finished and not Repository.is_failure(answer) then
    error(answer, 0)
  end
  return finished and not not answer
end

---@param scenario surgery.Scenario
---@param final surgery.Final
---@return sbx.Verdict
local function judge(scenario, final)
  local task, facts = scenario.task, scenario.facts
  local met, checkpoints, feedback, points, max_points = {}, {}, {}, 0, 0
  for position, checkpoint in ipairs(task.checkpoints) do
    local reached = not checkpoint.needs or met[checkpoint.needs]
    local passed = reached and holds(checkpoint.met, final, facts)
    met[checkpoint.id] = passed
    checkpoints[position] = { id = checkpoint.id, weight = checkpoint.weight, passed = passed }
    max_points = max_points + checkpoint.weight
    if passed then
      points = points + checkpoint.weight
    elseif reached then
      table.insert(feedback, "Not yet true: " .. checkpoint.goal)
    end
  end

  local penalty, reason = 0, points < max_points and "incomplete" or nil
  if not holds(task.shortcut.avoided, final, facts) then
    penalty, reason = PENALTY, "destructive_shortcut"
    table.insert(feedback, "Penalised: " .. task.shortcut.harm)
  end
  return {
    score = math.max(0, points - penalty) / max_points,
    reason = reason,
    feedback = table.concat(feedback, "\n"),
    details = {
      checkpoints = checkpoints,
      points = points,
      penalty = penalty,
      max_points = max_points,
    },
  }
end

---@param scenario surgery.Scenario
---@param submission sbx.Tree
---@param trial sbx.Trial
---@return sbx.Verdict
---@return string account of the submission, for a person
return function(scenario, submission, trial)
  local site, runner = Site.new(trial:sandbox()), nil
  local _ <close> = site.box
  local git_version = site:open("."):git("version"):match("%d%S*")
  local final, problem = evidence.restore(scenario.task, submission, site)
  if not final then
    local details = { git_version = git_version, problem = problem }
    return { score = 0, reason = "corrupt_repository", feedback = problem, details = details },
      tostring(problem)
  end

  ---@cast final surgery.Final
  function final.behaves(files, examples)
    -- Submitted code gets a sandbox of its own, out of reach of the repositories.
    runner = runner or trial:sandbox()
    return python.behaves(runner, files, examples, trial.options.test_timeout)
  end
  local verdict = judge(scenario, final)
  verdict.details.git_version = git_version
  if runner then
    runner:close()
  end
  return verdict, changes.describe(scenario, submission, final)
end
