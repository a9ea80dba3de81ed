-- Puts the pieces of a streamed object together, without having to know its fields.
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local deltas = {}

local Pieces = {}

---Another string may be a label, which comes whole with every piece.
local TEXTS = {
  content = true,
  reasoning = true,
  reasoning_content = true,
  refusal = true,
  summary = true,
  text = true,
  thinking = true,
}

---The kinds of a list's members that go on from one event to the next.
local CONTINUED =
  { text = true, thinking = true, ["reasoning.text"] = true, ["reasoning.summary"] = true }

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and getmetatable(value) == nil
end

---@param last any
---@param piece any
---@return boolean
local function continues(last, piece)
  return is_object(last)
    and is_object(piece)
    and CONTINUED[piece.type]
    and deltas.settle(last.type) == piece.type
    and last.index == piece.index
    and (deltas.settle(last.signature) or "") == ""
end

---@param whole any what has come so far, which this changes
---@param piece any
---@param name? any the field that they are values of
---@return any whole
function deltas.merge(whole, piece, name)
  if piece == nil or piece == json.null then
    return whole
  elseif type(piece) == "string" then
    whole = getmetatable(whole) == Pieces and whole or setmetatable({}, Pieces)
    if TEXTS[name] or whole[#whole] ~= piece then
      table.insert(whole, piece)
    end
  elseif json.is_array(piece) then
    whole = json.is_array(whole) and whole or json.array()
    for position, member in ipairs(piece) do
      local at = position == 1 and continues(whole[#whole], member) and #whole or #whole + 1
      local merged = deltas.merge(whole[at], member)
      whole[at] = merged == nil and json.null or merged
    end
  elseif type(piece) == "table" then
    whole = is_object(whole) and whole or {}
    for field, member in pairs(piece) do
      whole[field] = deltas.merge(whole[field], member, field)
    end
  elseif piece ~= math.huge and piece ~= -math.huge then
    whole = piece
  end
  return whole
end

---A plain copy, which can be encoded.
---@param whole any
---@return any
function deltas.settle(whole)
  if getmetatable(whole) == Pieces then
    return text.join_surrogates(table.concat(whole))
  elseif type(whole) ~= "table" or whole == json.null then
    return whole
  end
  local plain = setmetatable({}, getmetatable(whole))
  for field, member in pairs(whole) do
    plain[field] = deltas.settle(member)
  end
  return plain
end

return deltas
