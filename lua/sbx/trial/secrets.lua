-- The values that a suite wants kept out of a trial's record. They are taken out only as that is
-- written, so that the model's commands and replies stay what it made them.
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
---@return boolean differs
function Secrets:hide_in_tree(tree)
  local source, reader, held, differs = trees.reader(tree), {}, "", false
  local function hide(said)
    local hidden = self:hide(said)
    differs = differs or hidden ~= said
    return hidden
  end
  function reader.next()
    local entry = source:next()
    if entry then
      entry.path, entry.target = hide(entry.path), hide(entry.target)
    end
    return entry
  end
  function reader.read()
    local chunk = source:read()
    if not chunk and held == "" then
      return false
    end
    local bytes = held .. (chunk or "")
    local length = chunk and self:safe_length(bytes) or #bytes
    held = bytes:sub(length + 1)
    return hide(bytes:sub(1, length))
  end
  local copy = trees.collect(reader, "the tree", "infrastructure")
  return copy, differs
end

---An archive states its files' sizes, so it is packed anew.
---@private
---@param name string
---@param content string|sbx.Tree
---@return string|sbx.Tree
---@return boolean differs
function Secrets:hide_in_file(name, content)
  if not self.hider then
    return content, false
  elseif type(content) ~= "string" then
    return self:hide_in_tree(content)
  end
  local hidden = self:hide(content)
  local tree = hidden ~= content and name:find "%.tar$" and trees.unpack(content, ANY_SIZE)
  return tree and self:hide_in_tree(tree) or hidden, hidden ~= content
end

---@class sbx.GuardedFiles: sbx.TrialFiles
---@field hide fun(value: any): any
---@field write fun(name: string, content: string|sbx.Tree): boolean whether it held a secret

---The same files, into which no secret can be written. Whoever replaces a tail counts its bytes,
---and so must call `hide` first.
---@param files sbx.TrialFiles
---@return sbx.GuardedFiles
function Secrets:guard(files)
  return tables.merge(files, {
    hide = function(value)
      return self:hide(value)
    end,
    write = function(name, content)
      local hidden, differs = self:hide_in_file(name, content)
      files.write(name, hidden)
      return differs
    end,
    append = function(name, bytes)
      files.append(name, self:hide(bytes))
    end,
  })
end

return Secrets
