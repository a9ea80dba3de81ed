-- What a language must say for its exercises to be set and graded, and rules that several share.
local sbx = require "sbx"

local track = {}

---@class polyglot.Track
---@field name string its folder in the checkout
---@field title string
---@field libraries string what a solution may use
---@field extensions string[] of the files that are taken out of the workspace
---@field allows_new fun(path: string, task: polyglot.Task): any whether a new file is a source
---@field count_tests fun(task: polyglot.Task): integer how many must pass
---@field count_passes fun(report: string, task: polyglot.Task): integer
---@field control fun(task: polyglot.Task, name: string): table<string, string> see grading.lua
---@field signs table<"equality"|"runner"|"tests", string[]> patterns that signs.lua flags
---@field test_signs? fun(task: polyglot.Task, code: string): string[] more for `signs.tests`
---@field inert string[] patterns of what is not searched for signs, such as comments
---@field imports? string pattern of where a source can name another; anywhere by default
---@field links_all? boolean a new file runs even if no other names it
---@field prepare? fun(task: polyglot.Task, exercise: sbx.Tree) un-skips tests, mends irregulars
---@field admit? fun(path: string, submitted: string, pristine: string): string what is kept of one
---@field image_files? string[] those of the exercise's that the image is built with

-- A line comment, and a line of a block comment.
track.C_COMMENTS = { "%s//[^\n]*", "\n[ \t]*/%*[^\n]*", "\n[ \t]*%* [^\n]*" }

---The exercise's first file of tests.
---@param task polyglot.Task
---@return string path
---@return string source
function track.main_test(task)
  return task.tests[1], sbx.text.clean(task.files:read(task.tests[1]) or "")
end

---A `control` that appends to the exercise's tests.
---@param test string a test that must fail, with NAME for its name
---@return fun(task: polyglot.Task, name: string): table<string, string>
function track.appending(test)
  return function(task, name)
    local path, source = track.main_test(task)
    return { [path] = source .. "\n" .. test:gsub("NAME", name) .. "\n" }
  end
end

---Rewrites each of the task's files that matches the glob.
---@param task polyglot.Task
---@param glob string
---@param change fun(source: string): string, integer?
function track.rewrite(task, glob, change)
  for _, path in ipairs(task.files:paths()) do
    if sbx.text.matches(glob, path) then
      task.files:write(path, (change(sbx.text.clean(task.files:read(path) or ""))))
    end
  end
end

---The text of all the task's files that match the glob, with a newline before each.
---@param task polyglot.Task
---@param glob string
---@return string
function track.text_of(task, glob)
  local parts = { "" }
  for _, path in ipairs(task.files:paths()) do
    parts[#parts + 1] = sbx.text.matches(glob, path) and task.files:read(path) or nil
  end
  return sbx.text.clean(table.concat(parts, "\n"))
end

---@param text string
---@param pattern string
---@return integer
function track.count(text, pattern)
  return select(2, text:gsub(pattern, "%0"))
end

---Makes the exercise's file `source` the reference for `target`, if the exercise has it.
---@param task polyglot.Task
---@param exercise sbx.Tree
---@param source string
---@param target string
function track.refer(task, exercise, source, target)
  local answer = exercise:read(source)
  if answer then
    task.reference:write(target, answer)
  end
end

return track
