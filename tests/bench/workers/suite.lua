-- Trials with as little in them as can be: a reply that is graded, or a script in a sandbox.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local sbx = require "sbx"
local work = require "work"

return sbx.suite {
  name = "bench",
  image = work.IMAGE,
  options = {
    tasks = { help = "How many tasks there are.", default = 1 },
    sandboxed = { help = "Run each reply as a script in a sandbox of its own.", default = false },
  },

  tasks = function(options)
    local tasks = {}
    for number = 1, options.tasks do
      tasks[number] = { id = "task-" .. number }
    end
    return tasks
  end,

  run = function(_, trial)
    return trial:ask { prompt = "Write a script that prints hello.", reference = work.SCRIPT }
  end,

  grade = function(_, script, trial)
    if not trial.options.sandboxed then
      return { score = script == work.SCRIPT and 1 or 0 }
    end
    local box <close> = trial:sandbox()
    box:write("/tmp/script.sh", script)
    return { score = box:exec({ "sh", "/tmp/script.sh" }).stdout == "hello\n" and 1 or 0 }
  end,

  metrics = function()
    return { peak_memory = work.peak_memory() }
  end,
}
