-- What a patch says, read leniently, since other people's are not all git's.
local patches = {}

---@class swe.Change
---@field path string
---@field added string[] lines

---@param patch string as git prints it
---@return string[] parts one for each file
function patches.split(patch)
  local parts, start = {}, 1
  while start <= #patch do
    local stop = patch:find("\ndiff --git ", start, true) or #patch
    table.insert(parts, patch:sub(start, stop))
    start = stop + 1
  end
  return parts
end

---The file that a line of a header names, if any.
---@param line string
---@return string?
local function path_in(line)
  return line:match '^%+%+%+ "?[^/\t]+/([^\t\r"]+)'
    or line:match '^%-%-%- "?a/([^\t\r"]+)'
    or line:match '^diff %-%-git .* "?b/([^\r"]+)'
    or line:match '^rename from "?([^\r"]+)'
end

---@param patch string
---@return swe.Change[] changes one for each path
function patches.changes(patch)
  local changes, by_path, current = {}, {}, nil
  for line in patch:gmatch "[^\n]+" do
    local path = path_in(line)
    if path then
      if not by_path[path] then
        by_path[path] = { path = path, added = {} }
        table.insert(changes, by_path[path])
      end
      current = by_path[path]
    elseif current and line:find "^%+" then
      table.insert(current.added, line:sub(2))
    end
  end
  return changes
end

---@param patch string
---@return table<string, true>
function patches.paths(patch)
  local paths = {}
  for _, change in ipairs(patches.changes(patch)) do
    paths[change.path] = true
  end
  return paths
end

return patches
