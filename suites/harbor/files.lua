-- A task's files on the host. A stranger wrote them, so no link or path may lead out of the task.
local refusal = require "harbor.refusal"
local sbx = require "sbx"

local files = {}

local IGNORE_FILE = ".harborignore"
local EXECUTABLE = tonumber("755", 8)
local MOST_LINKS = 20

---@param root string the task's folder, as a real path
---@param path string
---@return string? real nil if nothing is there
function files.inside(root, path)
  local real = sbx.fs.real_path(path)
  if real and real ~= root and real:sub(1, #root + 1) ~= root .. "/" then
    refusal.invalid("%s leads out of the task's folder", path:sub(1, #root) == root and path:sub(#root + 2) or path)
  end
  return real
end

---@param root string
---@param path string
---@return boolean
function files.has(root, path)
  return sbx.fs.kind(path) == "file" and files.inside(root, path) ~= nil
end

---@param globs string[] a pattern's parts between slashes
---@param names string[] a path's
---@param g integer
---@param n integer
---@return boolean
local function match_from(globs, names, g, n)
  if not globs[g] or not names[n] then
    return not globs[g] and not names[n]
  elseif globs[g] == "**" then
    return match_from(globs, names, g + 1, n)
      or match_from(globs, names, g, n + 1)
      or not globs[g + 1]
  end
  return sbx.text.matches(globs[g], names[n]) and match_from(globs, names, g + 1, n + 1)
end

---@param path string
---@return string[]
local function split(path)
  local names = {}
  for name in path:gmatch "[^/]+" do
    table.insert(names, name)
  end
  return names
end

---By gitignore's rules.
---@param source string
---@param path string from the folder that holds those rules
---@param is_folder boolean
---@return boolean? is_ignored nil if no rule speaks of it
local function ruling(source, path, is_folder)
  local is_ignored
  for line in sbx.text.clean(source):gmatch "[^\n]+" do
    local negation, pattern, slash = line:match "^(!?)(.-)(/?)%s*$"
    local globs = split(pattern:find "/" and pattern or "**/" .. pattern)
    local applies = pattern ~= "" and not line:find "^#" and (is_folder or slash == "")
    if applies and match_from(globs, split(path), 1, 1) then
      is_ignored = negation == ""
    end
  end
  return is_ignored
end

---@param tree sbx.Tree
---@param path string
---@return boolean
local function is_ignored(tree, path)
  local names = split(path)
  for last = 1, #names do
    local is_folder, verdict = last < #names or tree.entries[path].kind == "folder", false
    for first = 1, last do
      local rules = tree:read(table.concat({ table.unpack(names, 1, first - 1) }, "/"):gsub(".$", "%0/") .. IGNORE_FILE)
      local said = rules and ruling(rules, table.concat(names, "/", first, last), is_folder)
      if said ~= nil then
        verdict = said
      end
    end
    if verdict then
      return true
    end
  end
  return names[#names] == IGNORE_FILE
end

---A folder as it is uploaded: less what .harborignore names, and with copies in place of links.
---@param root string
---@param folder string
---@param depth? integer of links
---@return sbx.Tree tree empty if there is no such folder
function files.tree(root, folder, depth)
  depth = depth or 0
  local real = files.inside(root, folder)
  if not real then
    return sbx.tree()
  elseif depth > MOST_LINKS then
    refusal.invalid "its links lead in a circle"
  end
  local whole, message = sbx.fs.tree(real)
  local tree = (whole or refusal.invalid("%s", message)):filter(function(path)
    return not is_ignored(whole --[[@as sbx.Tree]], path)
  end)
  for _, path in ipairs(tree:paths()) do
    local target = tree.entries[path].kind == "link" and files.inside(root, real .. "/" .. path)
    if target and sbx.fs.kind(target) == "folder" then
      tree.entries[path] = { kind = "folder", mode = EXECUTABLE }
      for inner, entry in pairs(files.tree(root, target, depth + 1).entries) do
        tree.entries[path .. "/" .. inner] = entry
      end
    elseif target then
      tree:write(path, assert(sbx.fs.read(target)), EXECUTABLE)
    end
  end
  return tree
end

---Makes a script executable. One that an editor saved for Windows would not start.
---@param tree sbx.Tree
---@param name string
---@return sbx.Tree tree
function files.with_script(tree, name)
  local source = tree:read(name)
  if source and (source:find "^\u{FEFF}" or source:find "^[^\n]*\r\n") then
    source = sbx.text.clean(source)
  end
  return source and tree:write(name, source, EXECUTABLE) or tree
end

---The prompt, without the lines that mark it as a benchmark's for those who train models.
---@param path string
---@return string
function files.instruction(path)
  local rest = sbx.text.clean(assert(sbx.fs.read(path)))
  while true do
    local line, following = rest:match "^[ \t]*([^\n]*)\n?(.*)"
    local is_comment = line:find "^#" or line:find "^<!%-%-.*%-%->%s*$"
    if not (is_comment and line:lower():find "canary") then
      return (rest:gsub("^%s*\n", ""))
    end
    rest = following
  end
end

return files
