-- A copy of some of this machine's files, in which each added path leads where it does here.
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

---@class sbx.Mirror
---@field tree sbx.Tree by absolute path, less its first slash
---@field private most_bytes integer
---@field private links table<string, string> those that leave an added folder, and where they lead
local Mirror = {}
Mirror.__index = Mirror

local FOLDER = { kind = "folder", mode = tonumber("755", 8) }

---@param most_bytes integer of one file or folder
---@return sbx.Mirror
function Mirror.new(most_bytes)
  return setmetatable({ tree = trees.new(), most_bytes = most_bytes, links = {} }, Mirror)
end

---@private
---@param path string absolute, as is the next
---@param target string
function Mirror:link(path, target)
  local way_up = path:match("^/(.-)[^/]*$"):gsub("[^/]+", "..")
  self.tree.entries[path:sub(2)] =
    { kind = "link", mode = FOLDER.mode, target = way_up .. "." .. target }
end

---Makes the folders and the links on the way to a path.
---@param path string
---@return string real where it ends
function Mirror:reach(path)
  local real = path:find "^/" and "/" or errors.must(fs.real_path ".")
  for name in ("./" .. path):gmatch "[^/]+" do
    local step = real:gsub("/$", "") .. "/" .. name
    real = fs.real_path(step) or errors.usage("cannot upload %s: it is not there", path)
    if real ~= step and name ~= "." and name ~= ".." then
      self:link(step, real)
    end
    if real ~= "/" and fs.kind(real) == "folder" then
      self.tree.entries[real:sub(2)] = FOLDER
    end
  end
  return real
end

---@param path string of a file or a folder
---@param exclude? string[] globs
function Mirror:add(path, exclude)
  local real, added = self:reach(path), trees.new()
  local selection = { exclude = exclude, max_bytes = self.most_bytes }
  local _, problem = trees.add_from_host(added, real:sub(2), real, selection)
  if problem then
    errors.usage("cannot upload %s: %s", path, problem)
  end
  for name, entry in pairs(added.entries) do
    self.tree.entries[name] = entry
    local target = entry.kind == "link" and fs.real_path("/" .. name)
    if target and (entry.target:find "^/" or target:sub(1, #real + 1) ~= real .. "/") then
      self.links["/" .. name] = target
    end
  end
end

---What a link leads to is never taken unasked, since a dataset could have one to a private file.
function Mirror:settle_links()
  for _, path in ipairs(text.sorted_keys(self.links)) do
    local target = self.links[path]
    if not self.tree.entries[target:sub(2)] then
      errors.usage("%s is a link to %s; add that, or its folder, with --upload", path, target)
    end
    self:link(path, target)
  end
end

return Mirror
