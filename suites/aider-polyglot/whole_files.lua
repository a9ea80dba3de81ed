-- The aider protocol's way of passing files in a message: a name, then the file in a fence.
local sbx = require "sbx"

local whole_files = {}

---@param tree sbx.Tree
---@param paths string[]
---@return string
function whole_files.render(tree, paths)
  local blocks = {}
  for position, path in ipairs(paths) do
    local content, fence = sbx.text.clean(tree:read(path) or ""), "```"
    while content:find(fence, 1, true) do
      fence = fence .. "`"
    end
    blocks[position] = ("%s\n%s\n%s\n%s\n"):format(path, fence, content:gsub("\n$", ""), fence)
  end
  return table.concat(blocks, "\n")
end

local UNREADABLE = "Your reply could not be read, so nothing was tested: %s. %s"
local PARTLY_READ = "Your reply may not have been read as you meant it: %s. %s\n\n%s"
local HOW = "Give each file's path alone on a line, and then the whole file in a fenced block. "
  .. "The files are: %s."

---@alias polyglot.Grade fun(task: polyglot.Task, submission: any, trial: sbx.Trial): sbx.Verdict

---Makes a grader of files take a reply as well.
---@param grade polyglot.Grade
---@return polyglot.Grade
function whole_files.reading(grade)
  return function(task, submission, trial)
    if type(submission) ~= "string" then
      return grade(task, submission, trial)
    end
    local stubs, how = sbx.tree(), HOW:format(table.concat(task.solution, ", "))
    for _, path in ipairs(task.solution) do
      stubs:write(path, task.files:read(path) or "")
    end
    local files, problem = sbx.reply.files(submission, stubs)
    if not files then
      return {
        score = 0,
        reason = "unreadable_reply",
        feedback = UNREADABLE:format(problem, how),
        details = { language = task.language, problem = problem },
      }
    end
    local verdict = grade(task, files, trial)
    if problem and verdict.score < 1 then
      verdict.feedback = PARTLY_READ:format(problem, how, verdict.feedback or "")
      verdict.details.problem = problem
    end
    return verdict
  end
end

return whole_files
