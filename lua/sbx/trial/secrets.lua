-- The values that a suite wants kept out of a trial's record.
local json = require "sbx.util.json"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

---@class sbx.Secrets
---@field private values string[]
---@field private reach integer how long a secret can be in a text, with every character escaped
---@field private hider? fun(said: string): string
local Secrets = {}
Secrets.__index = Secrets

local ANY_SIZE = { max_entries = math.maxinteger, max_bytes = 1 << 48 }

---@return sbx.Secrets
function Secrets.new()
  return setmetatable({ values = {}, reach = 0 }, Secrets)
end

---@param value string
function Secrets:add(value)
  table.insert(self.values, value)
  self.reach = math.max(self.reach, 2 * #value)
  self.hider = text.hider(self.values)
end

---@param said string
---@return string
function Secrets:hide(said)
  return self.hider and self.hider(said) or said
end

---@generic T
---@param value T anything that JSON can hold
---@return T
function Secrets:hide_in_data(value)
  if type(value) == "string" then
    return self:hide(value)
  elseif not self.hider or type(value) ~= "table" or value == json.null then
    return value
  end
  local copy = {}
  for key, member in pairs(value) do
    copy[self:hide_in_data(key)] = self:hide_in_data(member)
  end
  return setmetatable(copy, getmetatable(value))
end

---The length of a head of `bytes` that cuts no secret in two, whatever may follow them.
---@private
---@param bytes string
---@return integer
function Secrets:safe_length(bytes)
  local length = #bytes - self.reach
  local first = math.max(length - 2 * self.reach, 0) + 1
  local whole = self:hide(bytes:sub(first))
  for cut = length, first, -1 do
    if self:hide(bytes:sub(first, cut)) .. self:hide(bytes:sub(cut + 1)) == whole then
      return cut
    end
  end
  return 0
end

---A copy, which is made a chunk at a time.
---@private
---@param tree sbx.Tree
---@return sbx.Tree
function Secrets:hide_in_tree(tree)
  local source, reader, held = trees.reader(tree), {}, ""
  function reader.next()
    return self:hide_in_data(source:next())
  end
  function reader.read()
    local chunk = source:read()
    if not chunk and held == "" then
      return false
    end
    local bytes = held .. (chunk or "")
    local length = chunk and self:safe_length(bytes) or #bytes
    held = bytes:sub(length + 1)
    return self:hide(bytes:sub(1, length))
  end
  return trees.collect(reader, "the tree", "infrastructure")
end

---An archive states its files' sizes, so it is packed anew.
---@private
---@param name string
---@param content string|sbx.Tree
---@return string|sbx.Tree
function Secrets:hide_in_file(name, content)
  if type(content) ~= "string" then
    return self.hider and self:hide_in_tree(content) or content
  end
  local hidden = self:hide(content)
  local tree = hidden ~= content and name:find "%.tar$" and trees.unpack(content, ANY_SIZE)
  return tree and self:hide_in_tree(tree) or hidden
end

---The same files, into which no secret can be written. Whoever replaces a tail counts its bytes,
---and so must call `hide` first.
---@param files sbx.TrialFiles
---@return sbx.TrialFiles
function Secrets:guard(files)
  return tables.merge(files, {
    hide = function(said)
      return self:hide(said)
    end,
    write = function(name, content)
      files.write(name, self:hide_in_file(name, content))
    end,
    append = function(name, bytes)
      files.append(name, self:hide(bytes))
    end,
  })
end

return Secrets
