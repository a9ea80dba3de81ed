-- The exercises, from a checkout of Aider-AI/polyglot-benchmark. Their content is Exercism's.
local sbx = require "sbx"

local dataset = {}

local REPOSITORY = "https://github.com/Aider-AI/polyglot-benchmark.git"
local COMMIT = "7e0611e77b54e2dea774cdc0aa00cf9f7ed6144f"

dataset.LANGUAGES = { "cpp", "go", "java", "javascript", "python", "rust" }

-- These ask for working code to be refactored, so they pass untouched.
local STUB_PASSES = {
  ["go/ledger"] = true,
  ["go/markdown"] = true,
  ["java/ledger"] = true,
  ["java/tree-building"] = true,
  ["javascript/ledger"] = true,
}

---@class polyglot.Task: sbx.Task
---@field language string
---@field track polyglot.Track
---@field folder string in the sandbox
---@field instructions string
---@field solution string[] the files to edit
---@field tests string[] files
---@field test_count integer
---@field files sbx.Tree all that the agent may see
---@field reference sbx.Tree
---@field stub_passes? boolean
---@field variants? { variable: string, count: integer } where the solution is a set of tests

local INSTRUCTIONS = { "introduction.md", "instructions.md", "instructions.append.md" }

---@param exercise sbx.Tree
---@return string
local function instructions_of(exercise)
  local parts = {}
  for _, name in ipairs(INSTRUCTIONS) do
    local part = exercise:read(".docs/" .. name)
    parts[#parts + 1] = part and sbx.text.clean(part)
  end
  return table.concat(parts, "\n")
end

---The lists of files in the exercise's config, each checked to name files that exist.
---@param exercise sbx.Tree
---@param path string
---@return { solution: string[], test: string[], example: string[] }
local function listed_files(exercise, path)
  local where = path .. "/.meta/config.json"
  local source = exercise:read ".meta/config.json" or sbx.usage_error("%s is missing", where)
  local config, message = sbx.json.decode(sbx.text.clean(source))
  if message then
    sbx.usage_error("%s is %s", where, message)
  end
  local files = type(config) == "table" and type(config.files) == "table" and config.files or {}
  for _, role in ipairs { "solution", "test", "example" } do
    if type(files[role]) ~= "table" or #files[role] == 0 then
      sbx.usage_error("%s: files.%s must list at least one file", where, role)
    end
    for _, name in ipairs(files[role]) do
      if not exercise:read(name) then
        sbx.usage_error("%s: files.%s names %s, which is not there", where, role, name)
      elseif role ~= "example" and name:find("^%.") then
        sbx.usage_error("%s: files.%s names %s, which is hidden from the agent", where, role, name)
      end
    end
  end
  return files
end

---Answers live in .meta, .approaches and .articles, so no hidden folder is shown, nor any cache.
---@param exercise sbx.Tree
---@param examples string[]
---@return sbx.Tree
local function without_answers(exercise, examples)
  local is_example = {}
  for _, path in ipairs(examples) do
    is_example[path] = true
  end
  return exercise:filter(function(path)
    return not (is_example[path] or path:find("^%.") or path:find("__pycache__"))
  end)
end

---An example answers the one solution file with its extension. Tracks settle the other cases.
---@param exercise sbx.Tree
---@param listed { solution: string[], example: string[] }
---@return sbx.Tree
local function reference_of(exercise, listed)
  local reference = sbx.tree()
  for _, example in ipairs(listed.example) do
    local targets = {}
    for _, path in ipairs(listed.solution) do
      targets[#targets + 1] = path:match "[^.]*$" == example:match "[^.]*$" and path or nil
    end
    if #targets == 1 then
      reference:write(targets[1], assert(exercise:read(example)))
    end
  end
  return reference
end

---@param track polyglot.Track
---@param slug string
---@param path string
---@return polyglot.Task
local function load_exercise(track, slug, path)
  local exercise, message = sbx.fs.tree(path, { max_bytes = "64m" })
  exercise = exercise or sbx.usage_error("%s", message)
  local listed = listed_files(exercise, path)
  if not exercise:read ".docs/instructions.md" then
    sbx.usage_error("%s/.docs/instructions.md is missing", path)
  end
  local task = {
    id = track.name .. "/" .. slug,
    language = track.name,
    track = track,
    folder = "/workspace/" .. slug,
    instructions = instructions_of(exercise),
    solution = listed.solution,
    tests = listed.test,
    files = without_answers(exercise, listed.example),
    reference = reference_of(exercise, listed),
  }
  if track.prepare then
    track.prepare(task, exercise)
  end
  task.stub_passes, task.test_count = STUB_PASSES[task.id], track.count_tests(task)
  if task.test_count == 0 then
    sbx.usage_error("%s has no tests in %s", path, table.concat(task.tests, ", "))
  end
  return task
end

---@param source? string a checkout, or the URL of a mirror to fetch the pinned commit from
---@return string root
---@return string? commit if it was fetched
local function checkout_of(source)
  local root = source or REPOSITORY
  if root:find("^%a[%w+]*://") then
    return sbx.data.source(root .. "@" .. COMMIT).path, COMMIT
  end
  return root
end

---@param source? string
---@param languages? string[] all of them if none is named
---@return polyglot.Task[]
---@return sbx.DataFacts
function dataset.load(source, languages)
  local root, commit = checkout_of(source)
  local tasks, wanted = {}, {}
  for _, language in ipairs(languages and languages[1] and languages or dataset.LANGUAGES) do
    wanted[language] = true
  end
  for _, language in ipairs(dataset.LANGUAGES) do
    local track = require("aider-polyglot.tracks." .. language)
    local practice = ("%s/%s/exercises/practice"):format(root, track.name)
    for _, slug in ipairs(wanted[language] and sbx.fs.list(practice) or {}) do
      if slug:find("^[%l%d][%l%d-]*$") and sbx.fs.kind(practice .. "/" .. slug) == "folder" then
        tasks[#tasks + 1] = load_exercise(track, slug, practice .. "/" .. slug)
      end
    end
  end
  if #tasks == 0 then
    sbx.usage_error(
      "%s has no %s/exercises/practice/NAME folders; --data must name a checkout of %s",
      root,
      languages and languages[1] or "LANGUAGE",
      REPOSITORY
    )
  end
  return tasks, { source = commit and REPOSITORY or sbx.fs.real_path(root), commit = commit }
end

---A checkout with only these exercises.
---@param source? string
---@param tasks polyglot.Task[]
---@return sbx.Tree
function dataset.excerpt(source, tasks)
  local root, excerpt = checkout_of(source), sbx.tree()
  for _, task in ipairs(tasks) do
    local folder = task.id:gsub("/", "/exercises/practice/")
    for path, entry in pairs(assert(sbx.fs.tree(root .. "/" .. folder)).entries) do
      excerpt.entries[folder .. "/" .. path] = entry
    end
  end
  return excerpt
end

return dataset
