-- sbx-lua new: writes a small suite that passes `check`, to be changed into one's own.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local fs = require "sbx.host.fs"
local suites = require "sbx.suite"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local COMMAND = {
  usage = "new NAME",
  description = "Writes a small working suite: NAME.lua, and NAME/Dockerfile for its image. "
    .. "NAME may start with a folder. Nothing is overwritten.",
  most_words = 1,
  needs_word = "give one name, as in: sbx-lua new my-suite",
}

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

local NEXT_STEPS = [[
Wrote {PATH}.lua and {PATH}/Dockerfile. Next:

  {PROGRAM} check {SCRIPT}
  {PROGRAM} shell {SCRIPT} --task shout
  {PROGRAM} {SCRIPT} --model NAME --base-url URL]]

---@param path string
---@param content string
local function write(path, content)
  local written, message = core.write_file(path, content, {})
  if not written then
    errors.usage("%s", message)
  end
end

return flags.command(COMMAND, function(given, program)
  local path = given[1]:gsub("%.lua$", "")
  local name = validate.value(path:match "[^/]*$", suites.NAME, "the suite's name", errors.usage)
  for _, taken in ipairs { path .. ".lua", path } do
    if fs.kind(taken) then
      errors.usage("%s exists already; choose another name", taken)
    end
  end
  write(path .. "/Dockerfile", DOCKERFILE)
  write(path .. ".lua", (SUITE:gsub("{NAME}", name)))
  local words =
    { PATH = path, PROGRAM = text.shell_word(program), SCRIPT = text.shell_word(path .. ".lua") }
  print(text.printable((NEXT_STEPS:gsub("{(%u+)}", words))))
  return 0
end)
