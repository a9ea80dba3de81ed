-- Real bugs in Python projects. The agent gets an issue and the repository; its patch must make
-- hidden tests pass and keep the old ones passing.
local baseline = require "patcheval.baseline"
local data = require "patcheval.data"
local dataset = require "patcheval.dataset"
local grading = require "patcheval.grading"
local image = require "patcheval.image"
local sbx = require "sbx"
local workspace = require "patcheval.workspace"

local PROMPT = [[
The repository in the current folder has the issue below. Fix it, and check that your fix works.

# %s

%s]]

-- The same whatever went wrong, so that nothing of the hidden tests gets out.
local FEEDBACK = "The issue is not resolved yet, or something else broke. Look again, and fix it."

---@param task patcheval.Task
---@param trial sbx.Trial
---@return patcheval.Opener
local function opener(task, trial)
  return function()
    return trial:sandbox(workspace.options(task))
  end
end

---Ends the trial as an error if no patch could pass, or if any would.
---@param task patcheval.Task
---@param trial sbx.Trial
---@return patcheval.Baseline
local function sound_baseline(task, trial)
  local before, fault = baseline.of(task, opener(task, trial))
  return before or trial:abort("broken_task", fault.message, { retry = fault.may_pass })
end

return sbx.suite {
  name = "patcheval",
  description = "Bug fixes in Python projects. --data names a folder or hf:OWNER/NAME@REV.",
  limits = { pids = 256, memory = "2g", cpus = 2, time = "15m" },
  asks_for = "work",
  answer_keys = { "git%s+fsck", "git%s+reflog", "git%s+log.*%-%-all", "hidden_test" },

  tasks = function(options)
    return data.load(options.data)
  end,

  excerpt = dataset.excerpt,
  image = image.recipe,

  run = function(task, trial)
    -- A person may have come to see what is wrong with the task.
    if trial.agent ~= "person" then
      sound_baseline(task, trial)
    end
    local box <close> = trial:workspace(workspace.options(task))
    local take_patch, turn = workspace.prepare(box, task), 0
    return trial:solve(box, {
      prompt = PROMPT:format(task.issue_title, task.issue_body),
      reference = task.reference and function()
        local applied = workspace.apply(box, task.reference)
        assert(applied.ok, "the reference fix does not apply: " .. applied.stderr)
      end,
      submit = function()
        turn = turn + 1
        local patch, remark = take_patch()
        if patch then
          trial:save(("submission-%d.patch"):format(turn), patch)
          trial:log(remark)
        end
        return patch, remark
      end,
    })
  end,

  grade = function(task, patch, trial)
    local verdict = grading.verdict(task, patch, sound_baseline(task, trial), opener(task, trial))
    verdict.feedback = FEEDBACK
    return verdict
  end,
}
