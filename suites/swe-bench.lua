-- SWE-bench as it is published. The agent gets an issue and the project's image, and its patch is
-- judged by the instance's own script and the official rules.
local dataset = require "swe-bench.dataset"
local grading = require "swe-bench.grading"
local predictions = require "swe-bench.predictions"
local sbx = require "sbx"
local workspace = require "swe-bench.workspace"

local PROMPT = [[
The repository in /testbed has the issue below. Fix it, and check that your fix works.

%s]]

-- The same whatever went wrong, so that nothing of the hidden tests gets out.
local FEEDBACK = "The issue is not resolved yet, or something else broke. Look again, and fix it."

---@param task swe.Task
---@param trial sbx.Trial
---@return sbx.Verdict
local function submit_prediction(task, trial)
  if trial.agent ~= "oracle" and trial.agent ~= "noop" then
    sbx.usage_error "--predictions grades finished patches, and takes no --model or --agent"
  elseif not task.prediction then
    return { score = 0, reason = "no_prediction" }
  end
  return trial:ask { prompt = task.problem_statement, reference = task.prediction }
end

return sbx.suite {
  name = "swe-bench",
  description = "SWE-bench. --data names a file, a folder or hf:SWE-bench/SWE-bench_Verified.",
  limits = { pids = 4096, memory = "4g", cpus = 2, disk = "8g", time = "30m" },
  options = {
    split = { help = "The part of a dataset to run.", default = "test" },
    predictions = { help = "Grade this file's patches, and run no agent." },
    test_timeout = {
      help = "The time for an instance's tests.",
      type = "duration",
      default = "30m",
    },
    grader_network = {
      help = "Give the tests a network, as the official harness does.",
      default = false,
    },
    capabilities = {
      help = "What root may do. Kubernetes needs none.",
      choices = { "container", "none" },
      default = "container",
    },
  },
  answer_keys = { "git%s+fsck", "git%s+reflog", "git%s+log.*%-%-all", "%-%-batch%-all%-objects" },

  asks_for = function(options)
    return options.predictions and "reply" or "work"
  end,

  references = function(options)
    return options.predictions and "the patches of " .. options.predictions
  end,

  tasks = function(options)
    local tasks, facts = dataset.load(options.data, options.split)
    if options.predictions then
      predictions.attach(tasks, options.predictions)
    end
    return tasks, facts
  end,

  skip = dataset.lack,
  outputs = predictions.files,

  image = function(task)
    return { from = task.image }
  end,

  run = function(task, trial)
    if trial.options.predictions then
      return submit_prediction(task, trial)
    end
    local box <close> = workspace.open(task, trial)
    local turn = 0
    return trial:solve(box, {
      prompt = PROMPT:format(task.problem_statement),
      reference = task.patch and function()
        local applied = workspace.apply(box, task.patch)
        assert(applied.ok, "the reference fix does not apply: " .. applied.stderr)
      end,
      submit = function()
        local patch, problem = workspace.take_patch(box)
        turn = turn + 1
        trial:save(predictions.PATCH_FILE:format(turn), patch or "")
        return patch, problem
      end,
    })
  end,

  grade = function(task, patch, trial)
    local verdict = grading.verdict(task, patch, trial)
    verdict.feedback = FEEDBACK
    return verdict
  end,
}
