-- Ascending numbers as Kubernetes writes a Job's indexes: "1,3-5".
local ranges = {}

---@param numbers integer[]
---@return string
function ranges.encode(numbers)
  local parts, first = {}, nil
  for position, number in ipairs(numbers) do
    first = first or number
    if numbers[position + 1] ~= number + 1 then
      parts[#parts + 1] = first == number and number or first .. "-" .. number
      first = nil
    end
  end
  return table.concat(parts, ",")
end

---@param encoded string
---@return integer[]
function ranges.decode(encoded)
  local numbers = {}
  for first, last in encoded:gmatch "(%d+)%-?(%d*)" do
    for number = tonumber(first), tonumber(last) or tonumber(first) do
      numbers[#numbers + 1] = number
    end
  end
  return numbers
end

return ranges
