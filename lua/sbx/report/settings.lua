-- The settings in which two runs differ, of those that bear on a score.
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local text = require "sbx.util.text"

local settings = {}

---@class sbx.Difference
---@field setting string its path in run.json
---@field baseline string
---@field other string

local WHOLE = { "agent", "sampling", "budgets", "base_images", "unenforced_limits" }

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

---The settings that a regrading has anew.
---@param data_hash any
---@param options any
---@param holder table run.json or a regrading, for its limits
---@param origins table of the run's limits
---@return table<string, string>
local function of_grading(data_hash, options, holder, origins)
  local flat = {}
  add(flat, "data.hash", data_hash)
  add(flat, "suite.options", options)
  for _, name in ipairs(limits.NAMES) do
    local limit = json.get("number", holder, "limits", name)
    if holder.task_limits and not limits.is_users(origins[name]) then
      flat["limits." .. name] = "the suite's, by task"
    elseif limit then
      flat["limits." .. name] = limits.show(name, limit)
    end
  end
  -- The data counts by its hash, wherever it lies, and the seed is a setting of its own.
  flat["suite.options.data"], flat["suite.options.seed"] = nil, nil
  return flat
end

---@param record table run.json
---@return table regrading the last, or an empty table
function settings.last_regrading(record)
  local regrades = json.get("table", record, "regrades") or {}
  return json.get("table", regrades, #regrades) or {}
end

---@param flat table<string, string>
---@param record table
---@param model any a name, or json.null
local function add_models(flat, record, model)
  if type(model) == "string" and record.budgets then
    add(flat, "sampling", json.get("table", record, "model_settings", model, "sampling"))
    add(flat, "api", json.get("string", record, "model_facts", model, "api"))
  end
  local judge = settings.last_regrading(record).judge or record.judge
  add(flat, "judge.model", json.get("string", judge, "model"))
  add(flat, "judge.sampling", json.get("table", judge, "settings", "sampling"))
end

---@param record table run.json
---@param model any
---@return table<string, string>
local function flatten(record, model)
  local origins = record.limit_origins
  local flat = of_grading(record.data.hash, record.suite.options, record, origins)
  local last = settings.last_regrading(record)
  for name, value in pairs(of_grading(last.data_hash, last.options, last, origins)) do
    flat["regrades." .. name] = value ~= flat[name] and value or nil
  end
  add_models(flat, record, model)
  for _, name in ipairs(WHOLE) do
    add(flat, name, record[name])
  end
  add(flat, "attempts", record.attempts)
  add(flat, "repairs", record.repairs)
  add(flat, "seed", record.seed)
  add(flat, "engine.name", json.get("string", record, "engine", "name"))
  add(flat, "suite.hash", record.suite.hash)
  add(flat, "regrades.suite_hash", json.get("string", last, "suite_hash"))
  return flat
end

---@param baseline table run.json
---@param other table
---@param baseline_model? any with the next, the models whose own settings count too
---@param other_model? any
---@return sbx.Difference[]
function settings.differences(baseline, other, baseline_model, other_model)
  local left, right = flatten(baseline, baseline_model), flatten(other, other_model)
  local names, found = {}, json.array()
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
