-- Tasks in Harbor's format, such as Terminal-Bench's, run as they are published.
local dataset = require "harbor.dataset"
local environments = require "harbor.environment"
local sbx = require "sbx"
local steps = require "harbor.steps"
local tasks = require "harbor.task"

return sbx.suite {
  name = "harbor",
  description = "Tasks in Harbor's format, such as Terminal-Bench's. "
    .. "--data names a task, a folder of them, a git URL or a registry.json.",
  asks_for = "work",
  answer_keys = { "/logs/verifier", "%f[%w/.~]/solution/", "%f[%w/.~]/tests/test" },
  options = {
    path = { help = "The folder within --data that holds the tasks." },
    dataset = { help = "NAME or NAME@VERSION, from the registry.json of --data." },
    task_env = { help = "A variable of this machine that tasks may read.", type = "list" },
    verifier_time = { help = "Each verifier's time, in place of the task's.", type = "duration" },
    verify = {
      help = "Where verifiers run: in the agent's sandbox, or in a copy of its files.",
      choices = { "live", "snapshot" },
      default = "live",
    },
    force_build = { help = "Build a task's image even if it names one.", default = false },
  },

  tasks = dataset.load,
  skip = tasks.obstacle,
  limits = tasks.limits,

  image = function(task, options)
    return environments.recipe(task.environment, options)
  end,

  run = steps.run,
  grade = steps.grade,
}
