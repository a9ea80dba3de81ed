-- What the dialects have in common.
local json = require "sbx.util.json"

local get = json.get

local common = {}

---Servers refuse a message with nothing in it.
common.NOTHING = "(nothing)"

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

---What OpenRouter says that a request cost. With the user's own key, the upstream bills its part.
---@param usage any
---@return number? dollars
function common.cost(usage)
  local cost = get("number", usage, "cost")
  if cost and get("boolean", usage, "is_byok") then
    cost = cost + (get("number", usage, "cost_details", "upstream_inference_cost") or 0)
  end
  return cost and cost >= 0 and cost < 1e6 and cost or nil
end

---Content is a string or a list of parts. A part that is no text, such as a picture, is named.
---@param content any
---@return string
function common.text_of(content)
  local texts = { get("string", content) }
  for _, part in ipairs(common.list(content)) do
    texts[#texts + 1] = get("string", part, "text")
      or get("string", part, "refusal")
      or ("[%s]"):format(get("string", part, "type"))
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

---@param content string
---@return string
function common.filled(content)
  return content:find "%S" and content or common.NOTHING
end

---@param role string
---@param content string
---@return table
function common.message(role, content)
  return { role = role, content = common.filled(content) }
end

---cJSON also takes a raw line break in a string, and numbers such as 01 or 1.
---@param parsed string text that it has taken
---@return boolean
local function is_strict_json(parsed)
  local bare = parsed:gsub("\\.", ""):gsub('"[^"%c]*"', "")
  return not (
    bare:find '["\0-\8\11\12\14-\31]'
    or bare:find "%f[%w.]0%d"
    or bare:find "%.%D"
    or bare:find "%D%."
  )
end

---Servers refuse a history that holds a nameless call or broken arguments.
---@param call sbx.ToolCall
---@return string name
---@return string arguments
function common.mended(call)
  local name = #call.name <= 64 and call.name:match "^[%w_-]+$"
  local arguments = call.parsed and next(call.parsed) and call.arguments:match "{.*"
  if arguments and not is_strict_json(arguments) then
    arguments = json.encode(call.parsed)
  end
  return name or "unknown", arguments or "{}"
end

---@param tools? sbx.Tool[]
---@param shape fun(tool: sbx.Tool, parameters: table): table
---@return table[]?
function common.tools(tools, shape)
  local shaped = {}
  for position, tool in ipairs(tools or {}) do
    shaped[position] = shape(tool, tool.parameters or { type = "object", properties = {} })
  end
  return shaped[1] and shaped
end

---A copy of an object without some of its fields.
---@param object any
---@param left_out table<string, true>
---@return table
function common.without(object, left_out)
  local copy = {}
  for key, member in pairs(common.list(object)) do
    if type(key) == "string" and not left_out[key] then
      copy[key] = member
    end
  end
  return copy
end

---A copy of an object, or a new one, with one field set.
---@param object any
---@param field string
---@param value any
---@return table
function common.with(object, field, value)
  local copy = common.without(object, {})
  copy[field] = value
  return copy
end

return common
