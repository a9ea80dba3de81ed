-- The values that a suite wants kept out of a trial's record. They are taken out only as that is
-- written, so that the model's commands and replies stay what it made them.
local json = require "sbx.util.json"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

---@class sbx.Secrets
---@field private values string[]
---@field private hider? fun(said: string): string
local Secrets = {}
Secrets.__index = Secrets

local ANY_SIZE = { max_entries = math.maxinteger, max_bytes = 1 << 48 }

---@return sbx.Secrets
function Secrets.new()
  return setmetatable({ values = {} }, Secrets)
end

---@param value string
function Secrets:add(value)
  table.insert(self.values, value)
  self.hider = text.hider(self.values)
end

---@generic T
---@param value T anything that JSON can hold
---@return T
function Secrets:hide(value)
  if self.hider and type(value) == "string" then
    return self.hider(value)
  elseif not self.hider or type(value) ~= "table" or value == json.null then
    return value
  end
  local copy = {}
  for key, member in pairs(value) do
    copy[self:hide(key)] = self:hide(member)
  end
  return setmetatable(copy, getmetatable(value))
end

---An archive states its files' sizes, so it is packed anew.
---@private
---@param name string
---@param bytes string
---@return string
function Secrets:hide_in_file(name, bytes)
  local hidden = self:hide(bytes)
  local tree = hidden ~= bytes and name:find "%.tar$" and trees.unpack(bytes, ANY_SIZE)
  if not tree then
    return hidden
  end
  tree.entries = self:hide(tree.entries)
  return trees.pack(tree)
end

---@class sbx.GuardedFiles: sbx.TrialFiles
---@field hide fun(value: any): any

---The same files, into which no secret can be written. Whoever replaces a tail counts its bytes,
---and so must call `hide` first.
---@param files sbx.TrialFiles
---@return sbx.GuardedFiles
function Secrets:guard(files)
  return tables.merge(files, {
    hide = function(value)
      return self:hide(value)
    end,
    write = function(name, bytes)
      files.write(name, self:hide_in_file(name, bytes))
    end,
    append = function(name, bytes)
      files.append(name, self:hide(bytes))
    end,
  })
end

return Secrets
