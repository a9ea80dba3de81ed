-- Carries objects and refs, and nothing else, from the agent's repositories into clean ones. Its
-- config, hooks, attributes, alternates, grafts, shallow file and commit-graph stay behind.
local Site = require "git-surgery.site"
local sbx = require "sbx"

local evidence = {}

local ID = ("%x"):rep(40)
local OBJECT_FILES = {
  "^objects/%x%x/" .. ("%x"):rep(38) .. "$",
  "^objects/pack/[%w._-]+%.pack$",
  "^objects/pack/[%w._-]+%.idx$",
}

---@param task surgery.Task
---@return table<string, string>
function evidence.git_folders(task)
  return task.scored or { repo = "project/.git" }
end

---@param task surgery.Task
---@param box sbx.Sandbox
---@return sbx.Tree?, string? message
function evidence.collect(task, box)
  local include = {}
  for _, folder in pairs(evidence.git_folders(task)) do
    for _, part in ipairs { "/objects/*", "/refs/*", "/packed-refs" } do
      table.insert(include, folder .. part)
    end
  end
  return box:export(Site.ROOT, { include = include, max_bytes = "32m", max_entries = 20000 })
end

---@param path string within a git folder
---@param content string
---@return boolean
local function is_admissible(path, content)
  for _, pattern in ipairs(OBJECT_FILES) do
    if path:find(pattern) then
      return true
    end
  end
  -- A symbolic ref holds no history of its own, and honest work can leave one dangling.
  return path == "packed-refs" or (path:find("^refs/") and content:find("^" .. ID)) ~= nil
end

---The objects and refs of one git folder.
---@param submission sbx.Tree
---@param folder string
---@return sbx.Tree
function evidence.part(submission, folder)
  local part, prefix = sbx.tree(), folder .. "/"
  for path, entry in pairs(submission.entries) do
    local inner = path:sub(1, #prefix) == prefix and path:sub(#prefix + 1)
    if inner and entry.data and is_admissible(inner, entry.data) then
      part:write(inner, entry.data)
    end
  end
  -- The other lines are a cache of where tags lead, which git would believe.
  local packed = ("\n" .. (part:read "packed-refs" or "")):gsub("\n[#^][^\n]*", "")
  return part:write("packed-refs", packed:sub(2))
end

---Rebuilds the scored repositories, and checks that each object is there and true to its id.
---@param task surgery.Task
---@param submission sbx.Tree
---@param site surgery.Site
---@return table<string, surgery.Repository>?, string? problem
function evidence.restore(task, submission, site)
  local repositories = {}
  for name, folder in pairs(evidence.git_folders(task)) do
    local repository = site:init(name .. ".git")
    local uploaded, problem = site.box:upload(evidence.part(submission, folder), repository.path)
    if not uploaded then
      return nil, problem
    end
    local check = repository:try { "fsck", "--full", "--strict", "--no-dangling" }
    if not check.ok then
      local report = sbx.text.clip(check.stdout .. check.stderr, 2000)
      return nil, ("%s does not pass `git fsck` on its own:\n%s"):format(folder, report)
    end
    repositories[name] = repository
  end
  return repositories
end

return evidence
