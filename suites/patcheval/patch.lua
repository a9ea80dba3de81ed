-- The difference between two trees, as a git patch. Git sees only blobs in a bare repository, so
-- no ignore file, attribute or line-end setting has a say, and no submitted path touches the host.
local git = require "patcheval.git"
local sbx = require "sbx"

local patch = {}

local OWNER_EXECUTES = tonumber("100", 8)

---@param tree sbx.Tree
---@param path string
---@return string? mode as git has it; nil for a folder or for nothing
---@return string? content
local function blob_at(tree, path)
  local entry = tree.entries[path] or {}
  if entry.kind == "link" then
    return "120000", entry.target
  elseif entry.kind == "file" then
    return entry.mode & OWNER_EXECUTES ~= 0 and "100755" or "100644", entry.data
  end
end

---A file whose size has changed is not read.
---@param before sbx.Tree
---@param after sbx.Tree
---@param path string
---@return boolean
local function differs(before, after, path)
  if before:size(path) ~= after:size(path) then
    return true
  end
  local mode, content = blob_at(before, path)
  local new_mode, new_content = blob_at(after, path)
  return mode ~= new_mode or content ~= new_content
end

---The files and links that are not the same in both, sorted.
---@param before sbx.Tree
---@param after sbx.Tree
---@return string[]
function patch.changed_paths(before, after)
  local paths, seen = {}, {}
  for _, tree in ipairs { before, after } do
    for _, path in ipairs(tree:paths()) do
      if not seen[path] and differs(before, after, path) then
        table.insert(paths, path)
      end
      seen[path] = true
    end
  end
  table.sort(paths)
  return paths
end

---Adds a commit of those paths to a stream for `git fast-import`.
---@param stream string[]
---@param branch string
---@param tree sbx.Tree
---@param paths string[]
local function add_commit(stream, branch, tree, paths)
  table.insert(stream, ("commit refs/heads/%s\ncommitter <> 0 +0000\ndata 0\n"):format(branch))
  for _, path in ipairs(paths) do
    local mode, content = blob_at(tree, path)
    if content then
      local quoted = path:gsub('[%c"\\]', function(character)
        return ("\\%03o"):format(character:byte())
      end)
      table.insert(stream, ('M %s inline "%s"\ndata %d\n'):format(mode, quoted, #content))
      table.insert(stream, content)
    end
  end
end

---@param before sbx.Tree
---@param after sbx.Tree
---@param paths? string[] the only ones to look at
---@return string? patch
---@return string? problem a path that git refuses to hold
function patch.between(before, after, paths)
  paths = paths or patch.changed_paths(before, after)
  local stream = {}
  add_commit(stream, "before", before, paths)
  add_commit(stream, "after", after, paths)

  local scratch <close> = sbx.fs.temporary_folder()
  assert(git.run(scratch.path, { "init", "--bare", "--template=" }))
  local imported, problem =
    git.run(scratch.path, { "fast-import", "--quiet" }, table.concat(stream))
  if problem and problem:find("invalid path") then
    return nil, problem
  end
  assert(imported, problem)
  local compare = { "diff-tree", "-p", "--binary", "--full-index", "before", "after" }
  return (assert(git.run(scratch.path, compare)))
end

---The files that a patch touches.
---@param bytes string
---@return string[]?
---@return string? problem
function patch.paths(bytes)
  local paths = sbx.json.array()
  if bytes == "" then
    return paths
  end
  -- Inside a repository, git would list only what is below the current folder.
  local listing, problem = git.run("/", { "apply", "--numstat", "-z" }, bytes)
  for path in (listing or ""):gmatch("[^\t]*\t[^\t]*\t([^\0]*)\0") do
    paths[#paths + 1] = path ~= paths[#paths] and path or nil
  end
  return listing and paths, problem
end

return patch
