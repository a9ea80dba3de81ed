-- Changing bytes mostly breaks JSON. This changes the shape of a value that stays JSON.
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local shapes = {}

local OTHERS = { "null", "true", "false", "-1", "0.5", "1e999", '""', '"x"', "[]", "{}", "[1]" }

local function collect_places(value, places)
  for _, key in ipairs(text.sorted_keys(value)) do
    places[#places + 1] = { holder = value, key = key }
    if json.get("table", value[key]) then
      collect_places(value[key], places)
    end
  end
  return places
end

-- Puts another kind of value at one place in the table, both chosen by `choice`.
function shapes.change(value, choice)
  local places = collect_places(value, {})
  if #places > 0 then
    local place = places[choice % #places + 1]
    place.holder[place.key] = json.decode(OTHERS[choice // #places % #OTHERS + 1])
  end
  return value
end

-- The choice that an input's first two bytes make, and the rest of it.
function shapes.take_choice(input)
  local low, high = input:byte(1, 2)
  return (low or 0) + 256 * (high or 0), input:sub(3)
end

return shapes
