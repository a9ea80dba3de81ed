-- The settings in which two runs differ, of those that bear on a score.
local json = require "sbx.json"
local limits = require "sbx.limits"
local text = require "sbx.text"

local settings = {}

---@class sbx.Difference
---@field setting string its path in run.json
---@field baseline string
---@field other string

local WHOLE = { "agent", "sampling", "budgets", "limits", "base_images", "unenforced_limits" }

---@param flat table<string, string>
---@param name string
---@param value any
local function add(flat, name, value)
  if type(value) == "table" and value[1] == nil then
    for key, member in pairs(value) do
      add(flat, name .. "." .. key, member)
    end
  elseif value ~= nil then
    flat[name] = type(value) == "string" and value or json.encode(value)
  end
end

---@param record table run.json
---@return table<string, string>
local function flatten(record)
  local flat, regrades = {}, json.get("table", record, "regrades") or {}
  for _, name in ipairs(WHOLE) do
    add(flat, name, record[name])
  end
  for _, name in ipairs(limits.NAMES) do
    local limit = json.get("number", record.limits, name)
    flat["limits." .. name] = limit and limits.show(name, limit)
  end
  add(flat, "attempts", record.attempts)
  add(flat, "repairs", record.repairs)
  add(flat, "seed", record.seed)
  add(flat, "engine.name", json.get("string", record, "engine", "name"))
  add(flat, "data.hash", record.data.hash)
  add(flat, "suite.hash", record.suite.hash)
  add(flat, "suite.options", record.suite.options)
  add(flat, "regrades.suite_hash", json.get("string", regrades, #regrades, "suite_hash"))
  -- The data counts by its hash, wherever it lies, and the seed is there already.
  flat["suite.options.data"], flat["suite.options.seed"] = nil, nil
  return flat
end

---@param baseline table run.json
---@param other table
---@return sbx.Difference[]
function settings.differences(baseline, other)
  local left, right, names, found = flatten(baseline), flatten(other), {}, json.array()
  for _, flat in ipairs { left, right } do
    for name in pairs(flat) do
      names[name] = left[name] ~= right[name] or nil
    end
  end
  for position, name in ipairs(text.sorted_keys(names)) do
    found[position] =
      { setting = name, baseline = left[name] or "not set", other = right[name] or "not set" }
  end
  return found
end

return settings
