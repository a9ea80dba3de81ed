-- Sizes and durations as people write them.
local units = {}

local BYTES = { [""] = 1, b = 1 }
for power, prefix in ipairs { "k", "m", "g", "t" } do
  for _, suffix in ipairs { "", "b", "i", "ib" } do
    BYTES[prefix .. suffix] = 1 << (10 * power)
  end
end

local LONGEST_TEXT = 100

local SECONDS = { [""] = 1, ms = 0.001, s = 1, sec = 1, m = 60, min = 60, h = 3600 }

---@param value any
---@param scale table<string, number>
---@return number?
local function parse(value, scale)
  if type(value) == "number" then
    return value
  elseif type(value) ~= "string" or #value > LONGEST_TEXT then
    return nil
  end
  local digits, unit = value:lower():match("^%s*(%d*%.?%d*)%s*(%a*)%s*$")
  local number = digits and tonumber(digits)
  return number and scale[unit] and (number + 0.0) * scale[unit]
end

---Bytes. Every prefix is a power of 1024, as it is for Docker.
---@param value any
---@return integer?
function units.size(value)
  local bytes = parse(value, BYTES)
  return bytes and bytes >= 0 and bytes < 2 ^ 49 and math.floor(bytes) or nil
end

---Seconds, above zero.
---@param value any
---@return number?
function units.duration(value)
  local seconds = parse(value, SECONDS)
  return seconds and seconds > 0 and seconds < 1e9 and (math.tointeger(seconds) or seconds) or nil
end

---@param bytes integer
---@return string
function units.show_size(bytes)
  for _, unit in ipairs { "TiB", "GiB", "MiB", "KiB" } do
    if bytes >= BYTES[unit:lower()] then
      return ("%.4g%s"):format(bytes / BYTES[unit:lower()], unit)
    end
  end
  return bytes .. "B"
end

---@param seconds number
---@return string
function units.show_duration(seconds)
  local whole = math.floor(seconds + 0.5)
  if whole < 60 then
    return ("%gs"):format(math.floor(seconds * 10 + 0.5) / 10)
  end
  local shown = whole < 3600 and ("%dm%02ds"):format(whole // 60, whole % 60)
    or ("%dh%02dm"):format(whole // 3600, whole // 60 % 60)
  return (shown:gsub("00%a$", ""))
end

return units
