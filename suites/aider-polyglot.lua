-- Exercism's hardest practice exercises in six languages, as chosen for Aider's polyglot benchmark.
-- The model's source files are laid over a pristine exercise and tested in a fresh sandbox.
local dataset = require "aider-polyglot.dataset"
local grading = require "aider-polyglot.grading"
local protocols = require "aider-polyglot.protocols"
local sbx = require "sbx"
local soundness = require "aider-polyglot.soundness"
local whole_files = require "aider-polyglot.whole_files"

return sbx.suite {
  name = "aider-polyglot",
  description = "The exercises of Aider's polyglot benchmark. --data names a checkout of it.",
  image = require "aider-polyglot.image",
  -- cpp/bank-account starts 1,000 threads.
  limits = { pids = 2048, memory = "2g", cpus = 2, time = "15m" },
  group_by = "language",
  answer_keys = { "%.meta%f[%W]", "%.approaches", "%.articles", "[Ee]xemplar", "proof%.ci" },

  options = {
    language = { help = "Only this language.", type = "list", choices = dataset.LANGUAGES },
    protocol = {
      help = "A shell and visible tests, or whole files in the reply and two tries.",
      choices = { "agent", "aider" },
      default = "agent",
    },
    test_timeout = { help = "How long the tests may take.", type = "duration", default = "3m" },
  },

  asks_for = function(options)
    return options.protocol == "aider" and "reply" or "work"
  end,

  repairs = function(options)
    return options.protocol == "aider" and 1 or 0
  end,

  tasks = function(options)
    return dataset.load(options.data, options.language)
  end,

  excerpt = function(tasks, options)
    return dataset.excerpt(options.data, tasks)
  end,

  run = function(task, trial)
    soundness.check_toolchain(task, trial)
    local verdict = protocols[trial.options.protocol](task, trial)
    verdict.details = verdict.details or {}
    verdict.details.protocol = trial.options.protocol
    return verdict
  end,

  grade = whole_files.reading(function(task, files, trial)
    local grader <close> = trial:sandbox { cwd = task.folder }
    local verdict = grading.verdict(task, files, grader, trial.options.test_timeout)
    grader:close()
    soundness.check_verdict(task, trial, verdict)
    return verdict
  end),

  metrics = function(row, options)
    local rates = {}
    for try, share in ipairs(row.score_by_turn) do
      rates["pass_rate_" .. try] = 100 * share
    end
    return options.protocol == "aider" and rates or nil
  end,
}
