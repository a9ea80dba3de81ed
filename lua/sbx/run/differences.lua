-- How a run as it would go on differs from the run that was recorded.
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local record = require "sbx.results.record"
local text = require "sbx.util.text"

local differences = {}

---The fields of run.json that bear on results, apart from those with wording of their own.
local SETTINGS =
  { "agent", "models", "sampling", "budgets", "prices", "seed", "attempts", "repairs" }

local VALUE_SHOWN = 100

---@param name string
---@param was string
---@param is string
---@return string
function differences.change(name, was, is)
  local function shown(value)
    return text.line(value, VALUE_SHOWN)
  end
  return ("%s was %s, and is now %s"):format(name, shown(was), shown(is))
end

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and getmetatable(value) == nil and value[1] == nil
end

---A field that only one side has is one version's own, and no difference.
---@param found string[]
---@param name string
---@param was any
---@param is any
local function compare(found, name, was, is)
  if is_object(was) and is_object(is) then
    for _, key in ipairs(text.sorted_keys(was)) do
      compare(found, name .. "." .. key, was[key], is[key])
    end
  elseif was ~= nil and is ~= nil then
    was, is = json.encode(record.without_secrets(was)), json.encode(record.without_secrets(is))
    found[#found + 1] = was ~= is and differences.change(name, was, is) or nil
  end
end

---@param found string[]
---@param was table
---@param is table
local function compare_data(found, was, is)
  if json.encode(was.data.hash) ~= json.encode(is.data.hash) then
    table.insert(found, "the suite's data has changed")
  end
  for position = 1, math.max(#was.tasks, #is.tasks) do
    local old, new = was.tasks[position] or "none", is.tasks[position] or "none"
    if old ~= new then
      return table.insert(found, differences.change("task " .. position, tostring(old), new))
    end
  end
end

---A config file can change between two processes, where the flags come back as they were.
---@param found string[]
---@param was table
---@param is table
local function compare_models(found, was, is)
  local function compare_settings(name, old, new)
    for _, field in ipairs { "id", "sampling", "context_window" } do
      local before, now = json.encode(old and old[field]), json.encode(new[field])
      if before ~= now then
        table.insert(found, differences.change(name .. "." .. field, before, now))
      end
    end
    -- It may move, but must not fall to the endpoint of the others.
    if old and old.base_url and not new.base_url then
      table.insert(
        found,
        differences.change(name .. ".base_url", tostring(old.base_url), "not set")
      )
    end
  end
  for _, name in ipairs(text.sorted_keys(is.model_settings or {})) do
    local old = json.get("table", was, "model_settings", name)
    compare_settings("models." .. name, old, is.model_settings[name])
  end
  if is.judge and was.judge then
    compare(found, "the judge", json.get("string", was.judge, "model"), is.judge.model)
    compare_settings("judge", json.get("table", was.judge, "settings"), is.judge.settings)
  end
end

---@param found string[]
---@param was table
---@param is table
local function compare_limits(found, was, is)
  for _, name in ipairs(limits.NAMES) do
    local old, new = json.get("number", was.limits, name), is.limits[name]
    if old and old ~= new then
      local change = differences.change(
        ("the %s limit"):format(name),
        limits.show(name, old),
        limits.show(name, new)
      )
      table.insert(found, ("%s (from %s)"):format(change, is.limit_origins[name]))
    end
  end
end

---A base that no image was made from may be mapped anew: that is how a failed pull is mended.
---@param found string[]
---@param was table
---@param is table
local function compare_bases(found, was, is)
  local used = {}
  for _, image in ipairs(was.images) do
    for _, base in ipairs(json.get("table", image, "bases") or {}) do
      used[json.get("string", base, "requested") or ""] = true
    end
  end
  for _, base in ipairs(text.sorted_keys(used)) do
    local old = json.get("string", was, "base_images", base) or base
    compare(found, "the base image " .. base, old, is.base_images[base] or base)
  end
end

---@param was table run.json
---@param is table as record.new gives it
---@return string[]
function differences.of_records(was, is)
  local found = {}
  compare_data(found, was, is)
  for _, name in ipairs(SETTINGS) do
    compare(found, name, was[name], is[name])
  end
  if is.budgets and not was.budgets and #was.models > 0 then
    table.insert(found, "the agent used its own login, and would now use --base-url")
  end
  compare_models(found, was, is)
  compare_limits(found, was, is)
  compare_bases(found, was, is)
  return found
end

---Raises a usage error if there are any.
---@param path string the run folder's
---@param found string[]
function differences.refuse(path, found)
  if #found > 0 then
    local mend = "undo that, or start a new run"
    errors.usage("cannot resume %s: %s; %s", path, table.concat(found, "; "), mend)
  end
end

return differences
