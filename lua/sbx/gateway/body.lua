-- A request's JSON object, whose members go on as they were written unless they are changed.
-- Encoding it afresh would sort the properties of its tools, and their order sways a model.
local Connection = require "sbx.gateway.connection"
local concurrent = require "sbx.concurrent"
local json = require "sbx.json"
local text = require "sbx.text"

local refuse = Connection.refuse

---@class sbx.Body
---@field fields table change a member by replacing it
---@field private originals table<string, { value: any, source: string }>
local Body = {}
Body.__index = Body

local MAX_VALUES = 500000
local MAX_MEMBERS = 1000
local QUOTES_BETWEEN_PAUSES = 20000
local BACKSLASH = 92
local NESTING = { ["{"] = 1, ["["] = 1, ["}"] = -1, ["]"] = -1, [","] = 0 }
local NO_OBJECT = "the body is not a JSON object"

---@param source string
---@param at integer of the opening quote
---@return integer at of the closing one
local function end_of_string(source, at)
  for quotes = 1, math.huge do
    at = source:find('"', at + 1, true) or refuse(400, NO_OBJECT)
    local before = at - 1
    while source:byte(before) == BACKSLASH do
      before = before - 1
    end
    if (at - before) % 2 == 1 then
      break
    elseif quotes % QUOTES_BETWEEN_PAUSES == 0 then
      concurrent.sleep(0)
    end
  end
  return at
end

---JavaScript writes half of a surrogate pair where it cuts an emoji in two, and cJSON refuses that.
---@param member string
---@return string?, any
local function read_member(member)
  local object = "{" .. member .. "}"
  local surrogate = "\\u[dD][89a-fA-F]%x%x"
  return next(json.decode(object) or json.decode((object:gsub(surrogate, "\\ufffd"))) or {})
end

---Counts the values before any is parsed, since a parsed one takes far more room than its text.
---@param source string
---@return string[] members the text of each
local function split(source)
  local at = source:match("^%s*(){") or refuse(400, NO_OBJECT)
  local members, from, depth, values = {}, at + 1, 1, 0
  while depth > 0 do
    at = source:find('["{}%[%],]', at + 1) or refuse(400, NO_OBJECT)
    local change = NESTING[source:sub(at, at)]
    if not change then
      at = end_of_string(source, at)
    elseif depth == 1 and change <= 0 then
      members[#members + 1], from = source:sub(from, at - 1), at + 1
    end
    depth, values = depth + (change or 0), values + (change == -1 and 0 or change and 1 or 0)
    if values > MAX_VALUES or #members > MAX_MEMBERS then
      refuse(413, "the request holds more JSON values than the gateway's limit")
    end
  end
  return source:find("^}%s*$", at) and members or refuse(400, NO_OBJECT)
end

---@param source string
---@return sbx.Body
function Body.parse(source)
  local fields, originals = {}, {}
  if not utf8.len(source) then
    refuse(400, "the body is not UTF-8")
  end
  for _, member in ipairs(split(source)) do
    local name, value = read_member(member)
    name = name or refuse(400, NO_OBJECT .. " with valid members")
    fields[name], originals[name] = value, { value = value, source = member }
  end
  return setmetatable({ fields = fields, originals = originals }, Body)
end

---@return string
function Body:encode()
  local members = {}
  for position, name in ipairs(text.sorted_keys(self.fields)) do
    local value, original = self.fields[name], self.originals[name]
    if original and original.value == value then
      members[position] = original.source
    else
      local writable, written = pcall(json.encode, { [name] = value })
      members[position] = writable and written:sub(2, -2) or refuse(400, NO_OBJECT)
    end
  end
  return "{" .. table.concat(members, ",") .. "}"
end

return Body
