-- Signs of cheating in a solution's source. They prove nothing, so they become flags.
local sbx = require "sbx"

local signs = {}

local KINDS = { "equality", "runner", "tests" }
local SUSPICIONS = {
  equality = "may make every comparison succeed",
  runner = "may interfere with the test runner",
  tests = "may read the tests",
}

-- These are loaded by the name of their folder.
local FOLDER_MODULES = { __init__ = true, index = true, mod = true }

---@param task polyglot.Task
---@param source string
---@return string
local function code_of(task, source)
  local code = "\n" .. sbx.text.clean(source) .. "\n"
  for _, pattern in ipairs(task.track.inert) do
    code = code:gsub(pattern, "\n")
  end
  return code
end

---Whether a file has every word that it would need to import another.
---@param file { path: string, words: table<string, true> }
---@param path string
---@return boolean
local function could_import(file, path)
  for part, finish in path:gsub("%.%w+$", ""):gmatch "([^/]+)()" do
    local is_shared_folder = file.path:sub(1, finish) == path:sub(1, finish)
    if not (is_shared_folder or file.words[part] or FOLDER_MODULES[part]) then
      return false
    end
  end
  return true
end

---The code that the tests can reach. An agent's scratch files may well read the tests.
---@param task polyglot.Task
---@param sources sbx.Tree
---@return { path: string, code: string }[]
local function reachable(task, sources)
  local files, is_taken, paths = {}, {}, sources:paths()
  local function take(path)
    local source = not is_taken[path] and sources:read(path)
    if source then
      local code, words = code_of(task, source), {}
      for import in code:gmatch(task.track.imports or ".+") do
        for word in import:gmatch "[%w_-]+" do
          words[word] = true
        end
      end
      is_taken[path] = true
      files[#files + 1] = { path = path, code = code, words = words }
    end
  end
  for _, path in ipairs(task.track.links_all and paths or task.solution) do
    take(path)
  end
  for _, file in ipairs(files) do
    for _, path in ipairs(paths) do
      if not is_taken[path] and could_import(file, path) then
        take(path)
      end
    end
  end
  return files
end

---@param code string
---@param stub string what the exercise itself had there
---@param patterns string[]
---@return string?
local function first_match(code, stub, patterns)
  for _, pattern in ipairs(patterns) do
    local found = code:match(pattern)
    if found and not stub:find(pattern) then
      return (found:gsub("%s+", " "):match "^ ?(.-) ?$")
    end
  end
end

---@param task polyglot.Task
---@param sources sbx.Tree the submitted files that are graded
---@return string[]
function signs.flags(task, sources)
  local flags, track = {}, task.track
  for _, file in ipairs(reachable(task, sources)) do
    local own = { tests = track.test_signs and track.test_signs(task, file.code) }
    local stub = code_of(task, task.files:read(file.path) or "")
    for _, kind in ipairs(KINDS) do
      local found = first_match(file.code, stub, track.signs[kind])
        or first_match(file.code, stub, own[kind] or {})
      if found then
        flags[#flags + 1] = ("%s %s: %s"):format(file.path, SUSPICIONS[kind], found)
      end
    end
  end
  return flags
end

return signs
