-- What the dialects have in common.
local json = require "sbx.json"

local get = json.get

local common = {}

local ROLES = { system = "system", developer = "system", assistant = "assistant", tool = "tool" }

---The list at that path of keys, or an empty one.
---@param value any
---@param ... string|integer
---@return table
function common.list(value, ...)
  return get("table", value, ...) or {}
end

---The count at that path of keys, or 0. No true count is so large that sums of them overflow.
---@param usage any
---@param ... string
---@return integer
function common.count(usage, ...)
  return math.min(math.max(math.tointeger(get("number", usage, ...) or 0) or 0, 0), 1 << 40)
end

---Content is a string or a list of parts. A part that is no text, such as a picture, is named.
---@param content any
---@return string
function common.text_of(content)
  local texts = { get("string", content) }
  for _, part in ipairs(common.list(content)) do
    texts[#texts + 1] = get("string", part, "text") or ("[%s]"):format(get("string", part, "type"))
  end
  return table.concat(texts, "\n")
end

---@param message any with a role and content
---@return sbx.Said
function common.said(message)
  return {
    role = ROLES[get("string", message, "role")] or "user",
    text = common.text_of(common.list(message).content),
    call_id = get("string", message, "tool_call_id"),
  }
end

---A tool call's arguments as text, whether they came as that or as an object.
---@param arguments any
---@return string
function common.arguments(arguments)
  if not get("table", arguments) then
    return get("string", arguments) or ""
  end
  local writable, written = pcall(json.encode, arguments)
  return writable and written or ""
end

---A copy of an object, or a new one, with one field set.
---@param object any
---@param field string
---@param value any
---@return table
function common.with(object, field, value)
  local copy = {}
  for key, member in pairs(common.list(object)) do
    copy[tostring(key)] = member
  end
  copy[field] = value
  return copy
end

return common
