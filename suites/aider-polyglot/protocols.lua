-- The two ways of putting an exercise to a model.
local grading = require "aider-polyglot.grading"
local sbx = require "sbx"
local whole_files = require "aider-polyglot.whole_files"

local protocols = {}

local AGENT_PROMPT = [[
Solve this %s exercise by editing %s in the current folder.
Keep the names that the tests use. You may use %s.
`run-tests` runs the tests. Only source files are graded, in a fresh copy of the exercise.

%s]]

local AIDER_PROMPT = [[
%s

Solve this %s exercise by rewriting the files below. Keep the names that they define, since tests
use them, and use only the standard library and what the files already depend on.

Answer with each file that differs from these: its path alone on a line, and then the whole file in
a fenced block. Do the same in any later answer.

%s]]

---The model has a shell, and can see and run the tests.
---@param task polyglot.Task
---@param trial sbx.Trial
---@return sbx.Verdict
function protocols.agent(task, trial)
  local track, editable = task.track, table.concat(task.solution, ", ")
  local box <close> = trial:workspace { cwd = task.folder }
  assert(box:upload(task.files, task.folder))
  local selection = grading.selection(task)
  trial:save("start.tar", sbx.archive.pack(assert(box:export(task.folder, selection))))
  return trial:solve(box, {
    prompt = AGENT_PROMPT:format(track.title, editable, track.libraries, task.instructions),
    reference = function()
      assert(box:upload(task.reference, task.folder))
    end,
    submit = function()
      return box:export(task.folder, selection)
    end,
  })
end

---The model sees only the stubs, and answers with whole files.
---@param task polyglot.Task
---@param trial sbx.Trial
---@return sbx.Verdict
function protocols.aider(task, trial)
  local stubs = whole_files.render(task.files, task.solution)
  return trial:ask {
    prompt = AIDER_PROMPT:format(task.instructions, task.track.title, stubs),
    reference = whole_files.render(task.reference, task.reference:paths()),
  }
end

return protocols
