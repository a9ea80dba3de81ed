-- Runs suites through the sbx-lua program in a scratch folder, and reads what they leave.
local sbx = require "sbx"
local support = require "support"

local runs = {}

-- Needs no sandbox: the answer to each task is its id.
local QUIZ = [[
  name = "quiz",
  tasks = function() return { { id = "a" } } end,
  run = function(task, trial)
    return trial:ask { prompt = "Say " .. task.id, reference = task.id }
  end,
  grade = function(task, reply)
    return { score = reply == task.id and 1 or 0, feedback = "Wrong." }
  end,
]]

-- The agent must write "hello" to /tmp/answer.
local CHORE = [[
  name = "chore",
  image = BASE,
  tasks = function() return { { id = "a" } } end,
  run = function(task, trial)
    local box <close> = trial:workspace()
    return trial:solve(box, {
      prompt = "Write hello to /tmp/answer.",
      reference = function() box:write("/tmp/answer", "hello\n") end,
      submit = function() return box:read "/tmp/answer" end,
    })
  end,
  grade = function(task, answer) return { score = answer == "hello\n" and 1 or 0 } end,
]]

local function source_of(defaults, fields)
  return support.with_preamble(("return sbx.suite {\n%s%s\n}"):format(defaults, fields or ""))
end

-- The source of a suite. `fields` is Lua text that adds to its fields, or replaces them.
function runs.quiz(fields)
  return source_of(QUIZ, fields)
end

function runs.chore(fields)
  return source_of(CHORE, fields)
end

-- The field that gives a suite these tasks.
function runs.tasks(ids)
  local tasks = {}
  for position, id in ipairs(ids) do
    tasks[position] = ("{ id = %q }"):format(id)
  end
  return ("tasks = function() return { %s } end,"):format(table.concat(tasks, ", "))
end

local Run = {}
Run.__index = Run

-- The run that is, or will be, in the folder `out` of a scratch folder. For a <close> variable.
function runs.within(folder)
  return setmetatable({ folder = folder, path = folder.path .. "/out" }, Run)
end

-- Runs a suite to its end. The result has code, stdout and stderr. Options: env, files, timeout.
function runs.of_script(script, arguments, options)
  options = options or {}
  local run = runs.within(support.folder(options.files))
  local result = support.sbx_lua(
    { script, "--out", "out", table.unpack(arguments or {}) },
    { cwd = run.folder.path, env = options.env, timeout = options.timeout }
  )
  run.code, run.stdout, run.stderr = result.code, result.stdout, result.stderr
  return run
end

-- Likewise, given the suite's source.
function runs.of(source, arguments, options)
  options = options or {}
  local files = { ["suite.lua"] = source }
  for path, content in pairs(options.files or {}) do
    files[path] = content
  end
  return runs.of_script(
    "suite.lua",
    arguments,
    { env = options.env, files = files, timeout = options.timeout }
  )
end

-- Runs sbx-lua with these arguments and --resume, and keeps how it ended. Options: env, cwd.
function Run:resume(arguments, options)
  options = options or {}
  local argv = { table.unpack(arguments or {}) }
  table.move({ "--resume", self.path }, 1, 2, #argv + 1, argv)
  local result = support.sbx_lua(argv, { cwd = options.cwd or self.folder.path, env = options.env })
  self.code, self.stdout, self.stderr = result.code, result.stdout, result.stderr
  return self
end

function Run:read(name)
  local content, message = sbx.fs.read(self.path .. "/" .. name)
  return content or error(("%s\n%s"):format(message, self.stderr), 2)
end

function Run:json(name)
  return assert(sbx.json.decode(self:read(name)))
end

function Run:results()
  local results = {}
  for line in self:read("results.jsonl"):gmatch "[^\n]+" do
    table.insert(results, (assert(sbx.json.decode(line))))
  end
  return results
end

-- The result that stands in a run of one trial.
function Run:result()
  local results = self:results()
  local last = assert(results[#results], self.stderr)
  for _, result in ipairs(results) do
    assert(
      result == last or result.outcome == "error" and result.folder == last.folder,
      self.stderr
    )
  end
  return last
end

-- Each trial's outcome and any reason, such as "fail: time", by its task or another field.
function Run:outcomes(field)
  local outcomes = {}
  for _, result in ipairs(self:results()) do
    local reason = result.reason ~= sbx.json.null and ": " .. result.reason or ""
    outcomes[result[field or "task"]] = result.outcome .. reason
  end
  return outcomes
end

-- All that the run printed and wrote, as one text.
function Run:everything()
  local written, texts = assert(sbx.fs.tree(self.path)), { self.stdout, self.stderr }
  for _, path in ipairs(written:paths()) do
    table.insert(texts, written:read(path))
  end
  return table.concat(texts, "\n")
end

-- Asserts that it stopped with status 2 and one line that has these parts, and began no run.
function Run:assert_refused(...)
  assert(self.code == 2, ("it exited with %d:\n%s"):format(self.code, self.stderr))
  assert(self.stderr:find "^sbx%-lua: [^\n]+\n$", "not one message:\n" .. self.stderr)
  for _, part in ipairs { ... } do
    support.assert_contains(self.stderr, part)
  end
  assert(self.stdout == "", self.stdout)
  assert(not sbx.fs.kind(self.path .. "/run.json"), "a run was begun")
end

function Run:__close()
  local _ <close> = self.folder
end

return runs
