-- Small tasks in Harbor's format, and runs of them.
local runs = require "support.runs"
local support = require "support"

local tasks = {}

tasks.SOLVE = "echo hello > /tmp/answer"
tasks.IMAGE = ("[environment]\ndocker_image = %q\n"):format(support.BASE.from)
tasks.OFFLINE = tasks.IMAGE .. "allow_internet = false\n"

-- A test.sh that gives 1 if the condition holds.
function tasks.check(condition)
  return ("if %s; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"):format(condition)
end

-- A task's files. `changes` adds to them, replaces them, or removes those that are false.
function tasks.files(changes)
  local files = {
    ["task.toml"] = tasks.OFFLINE,
    ["instruction.md"] = "Write hello to /tmp/answer.\n",
    ["solution/solve.sh"] = tasks.SOLVE,
    ["tests/test.sh"] = tasks.check "grep -qx hello /tmp/answer",
  }
  for path, content in pairs(changes or {}) do
    files[path] = content or nil
  end
  return files
end

-- The files of a folder `data` with these tasks, given as their changes by name.
function tasks.folder(by_name)
  local files = {}
  for name, changes in pairs(by_name) do
    for path, content in pairs(tasks.files(changes)) do
      files[("data/%s/%s"):format(name, path)] = content
    end
  end
  return files
end

function tasks.run(by_name, flags, env)
  local arguments = { "--data=data", "--jobs=4", "--max-errors=0", table.unpack(flags or {}) }
  return runs.of_script("harbor", arguments, { files = tasks.folder(by_name), env = env })
end

-- Runs them with an agent that takes each instruction for a script.
function tasks.obeyed(by_name, flags)
  return tasks.run(by_name, { "--agent=command", '--command=exec bash -c "$(cat)"', table.unpack(flags or {}) })
end

function tasks.results(run)
  local by_task = {}
  for _, result in ipairs(run:results()) do
    by_task[result.task] = result
  end
  return by_task
end

return tasks
