-- Trials that are all talk: their agents start together, and pass by ending of their own accord.
local sbx = require "sbx"

local AGENT = assert(sbx.fs.read(arg[0]:match "^(.*)/" .. "/agent.pl"))

local ready = 0

return sbx.suite {
  name = "long-trials",
  image = { from = "debian:bookworm-20250520-slim" },
  options = { tasks = { help = "How many tasks there are. All must run at once.", default = 1 } },

  tasks = function(options)
    local tasks = {}
    for number = 1, options.tasks do
      tasks[number] = { id = "task-" .. number }
    end
    return tasks
  end,

  run = function(_, trial)
    local box <close> = trial:workspace()
    assert(box:write("/tmp/agent.pl", AGENT))
    ready = ready + 1
    while ready < trial.options.tasks do
      sbx.sleep(0.01)
    end
    return trial:solve(box, {
      prompt = "Read the files.",
      submit = function()
        return "done"
      end,
    })
  end,

  grade = function()
    return { score = 1 }
  end,
}
