-- What `sbx-lua new` writes by default: a suite that grades a file in a fresh sandbox.
local SUITE = [=[
-- The agent writes a shell script, which is tried on inputs that it has never seen.
local sbx = require "sbx"

-- Each case is an input, and the output that it should give.
local TASKS = {
  {
    id = "shout",
    goal = "prints its input in capitals",
    solution = "tr a-z A-Z",
    cases = { { "hello\n", "HELLO\n" }, { "Route 66\nok\n", "ROUTE 66\nOK\n" } },
  },
  {
    id = "sum",
    goal = "prints the sum of the whole numbers in its input, which has one on each line",
    solution = "awk '{ sum += $1 } END { print sum + 0 }'",
    cases = { { "1\n2\n3\n", "6\n" }, { "-5\n5\n", "0\n" }, { "", "0\n" } },
  },
}

return sbx.suite {
  name = "{NAME}",
  image = { dockerfile = "{NAME}/Dockerfile" },
  limits = { pids = 64, memory = "512m", time = "5m" },

  tasks = function()
    return TASKS
  end,

  -- Sets the agent's sandbox up, and says what to take out of it.
  run = function(task, trial)
    local box <close> = trial:workspace()
    box:write("solve.sh", "# Reads stdin, and writes to stdout.\n")
    return trial:solve(box, {
      prompt = ("Edit solve.sh so that `sh solve.sh` %s."):format(task.goal),
      reference = function()
        box:write("solve.sh", task.solution)
      end,
      submit = function()
        return box:read "solve.sh"
      end,
    })
  end,

  -- Scores what was taken out, in a sandbox where the agent has never been.
  grade = function(task, script, trial)
    local grader <close> = trial:sandbox()
    grader:write("solve.sh", script)
    for _, case in ipairs(task.cases) do
      local input, expected = case[1], case[2]
      local result = grader:exec({ "sh", "solve.sh" }, { stdin = input, timeout = 10 })
      if result.stdout ~= expected then
        trial:log(("For the input\n%sit should print\n%s"):format(input, expected))
        return { score = 0, reason = "wrong_output", feedback = "Its output is wrong." }
      end
    end
    return { score = 1 }
  end,
}
]=]

local DOCKERFILE = [[
# What the agent and the grader both get. Keep answers and hidden tests out of it.
FROM debian:bookworm-20250520-slim

# Sandboxes have no network, so install here what the tasks need, such as:
# RUN apt-get update && apt-get install --yes --no-install-recommends python3

RUN useradd --create-home agent && install --directory --owner agent /workspace
USER agent
WORKDIR /workspace
]]

---@type sbx.Template
return { suite = SUITE, dockerfile = DOCKERFILE, first_task = "shout" }
