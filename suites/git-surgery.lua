-- Ten repairs of git repositories, generated from --seed and scored by the state they are left in.
local catalogue = require "git-surgery.catalogue"
local evidence = require "git-surgery.evidence"
local sbx = require "sbx"
local scenarios = require "git-surgery.scenarios"
local score = require "git-surgery.score"

return sbx.suite {
  name = "git-surgery",
  description = "Ten repairs of git repositories. --seed changes their histories.",
  image = { dockerfile = "../dockerfiles/git-surgery.Dockerfile" },
  limits = { pids = 256, memory = "2g", cpus = 2, time = "15m" },
  asks_for = "work",

  options = {
    test_timeout = {
      help = "How long the code of one submitted commit may run.",
      type = "duration",
      default = "30s",
    },
  },

  tasks = function(options)
    if options.data then
      sbx.usage_error("git-surgery takes no --data: it generates its tasks from --seed")
    end
    return catalogue
  end,

  run = function(task, trial)
    local scenario = scenarios.get(task.id, trial)
    local box <close> = trial:workspace()
    local site = scenarios.install(scenario, box)
    return trial:solve(box, {
      prompt = scenario.prompt,
      reference = function()
        scenario.task.reference(site, scenario.facts)
      end,
      submit = function()
        return evidence.collect(scenario.task, box)
      end,
    })
  end,

  grade = function(task, submission, trial)
    local verdict, account = score(scenarios.get(task.id, trial), submission, trial)
    trial:save(("submission-%d.diff"):format(trial.turn), account)
    return verdict
  end,
}
