-- What a provider put on a chat reply and needs back, such as a signature, for agents that drop it.
local common = require "sbx.model.dialects.common"
local deltas = require "sbx.model.deltas"
local json = require "sbx.util.json"

---@class sbx.Signatures
---@field private message_fields string[]
---@field private of_call table<string, table> by the call's id
---@field private of_message table<string, table> by that of its first call
local Signatures = {}
Signatures.__index = Signatures

---@param provider sbx.ModelProvider
---@return sbx.Signatures
function Signatures.new(provider)
  local signatures =
    { message_fields = provider.returned_fields or {}, of_call = {}, of_message = {} }
  return setmetatable(signatures, Signatures)
end

---@param reply sbx.Reply
function Signatures:keep(reply)
  for _, call in ipairs(reply.tool_calls) do
    self.of_call[call.id] = deltas.settle(common.without(call.native, { ["function"] = true }))
  end
  if reply.tool_calls[1] then
    local kept = {}
    for _, field in ipairs(self.message_fields) do
      kept[field] = deltas.settle(common.list(reply.native, "fields")[field])
    end
    self.of_message[reply.tool_calls[1].id] = kept
  end
end

---@param object any
---@param kept? table
---@return any object the same one, if it lacks nothing
local function completed(object, kept)
  for field, value in pairs(kept or {}) do
    if object[field] == nil or object[field] == json.null then
      object = common.with(object, field, value)
    end
  end
  return object
end

---@param message any of an agent's history
---@return table? restored nil if it lacks nothing
function Signatures:restore(message)
  local calls, has_changed = {}, false
  for position, call in ipairs(common.list(message, "tool_calls")) do
    calls[position] = completed(call, self.of_call[json.get("string", call, "id")])
    has_changed = has_changed or calls[position] ~= call
  end
  local restored = completed(message, self.of_message[json.get("string", calls, 1, "id")])
  if has_changed then
    return common.with(restored, "tool_calls", calls)
  end
  return restored ~= message and restored or nil
end

return Signatures
