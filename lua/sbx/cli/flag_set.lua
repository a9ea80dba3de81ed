-- A command line as its flags and their texts, whatever they mean, to be recorded and replayed.
local record = require "sbx.results.record"
local text = require "sbx.util.text"

local flag_set = {}

---Values by long name; `true` stands for none. Words that belong to no flag are under "".
---@alias sbx.FlagSet table<string, (string|true)[]>

local LONG_NAMES = { ["-j"] = "--jobs", ["-h"] = "--help" }

---@param word string
---@return string? name
---@return string? value
local function split(word)
  local name, value = word:match "^(%-%-[^=]+)=(.*)$"
  if not name then
    name, value = word:match "^(%-[^-])(.+)$"
  end
  name = name or word:match "^%-.+"
  return LONG_NAMES[name] or name, value
end

---A suite takes nothing but flags, so a plain word is the value of the flag before it.
---@param arguments string[]
---@return sbx.FlagSet
function flag_set.of(arguments)
  local set, waiting = {}, nil
  for _, word in ipairs(arguments) do
    local name, value = split(word)
    if waiting and not name then
      waiting[#waiting], waiting = word, nil
    elseif word ~= "--" then
      local values = set[name or ""] or {}
      set[name or ""], values[#values + 1] = values, value or name ~= nil or word
      waiting = name and not value and values or nil
    end
  end
  return set
end

---@param set sbx.FlagSet
---@return string[] arguments
function flag_set.words(set)
  local words = {}
  for _, name in ipairs(text.sorted_keys(set)) do
    for _, value in ipairs(set[name]) do
      words[#words + 1] = value == true and name or name == "" and value or name .. "=" .. value
    end
  end
  return words
end

---@param ... sbx.FlagSet a flag in each replaces the same in those before it
---@return sbx.FlagSet
function flag_set.merge(...)
  local merged = {}
  for _, set in ipairs { ... } do
    for name, values in pairs(set) do
      merged[name] = values
    end
  end
  return merged
end

---@param left? (string|true)[]
---@param right? (string|true)[]
---@return boolean
function flag_set.same(left, right)
  left, right = left or {}, right or {}
  for position = 1, math.max(#left, #right) do
    if left[position] ~= right[position] then
      return false
    end
  end
  return true
end

---@param set sbx.FlagSet
---@return sbx.FlagSet
---@return string[] withheld the flags that had one
function flag_set.without_secrets(set)
  local safe, withheld = record.without_secrets(set), {}
  for _, name in ipairs(text.sorted_keys(set)) do
    withheld[#withheld + 1] = not flag_set.same(set[name], safe[name]) and name or nil
  end
  return safe, withheld
end

return flag_set
