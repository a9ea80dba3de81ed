-- Which of a source's files are needed. A glob that matches a folder takes all that is in it.
local core = require "sbx.core"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

---@class sbx.Include
---@field suffix string tells this choice's folder in the cache from those of others
---@field private names table<string, true> looked up, since a registry may name thousands
---@field private globs string[]
local Include = {}
Include.__index = Include

---@param globs? string[] nil for everything
---@return sbx.Include
function Include.new(globs)
  local self = setmetatable({ suffix = "", names = {}, globs = {} }, Include)
  for _, given in ipairs(globs or { "*" }) do
    local glob = given:gsub("^%./", ""):gsub("/+%**$", ""):gsub("^%.?$", "*")
    self.names[glob] = true
    if glob:find "[*?[\\]" then
      table.insert(self.globs, glob)
    end
  end
  if not self.names["*"] then
    self.suffix = "-" .. core.sha256(json.encode(text.sorted_keys(self.names))):sub(1, 16)
  end
  return self
end

---@param path string
---@return boolean
function Include:has(path)
  if self.names[path] then
    return true
  end
  for _, glob in ipairs(self.globs) do
    if core.match_glob(glob, path) then
      return true
    end
  end
  local parent = path:match "^(.*)/"
  return parent ~= nil and self:has(parent)
end

return Include
