-- What Lua's own table library lacks.
local tables = {}

---A new table with the fields of all of these.
---@param ... table? each overrides those before it
---@return table
function tables.merge(...)
  local merged = {}
  for position = 1, select("#", ...) do
    for key, value in pairs(select(position, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

return tables
