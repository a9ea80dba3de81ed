-- The flags that set a run up as its record has it.
--
-- The first release recorded no command, so its settings are read back from their own fields. That
-- list is closed: a newer flag comes back with the command, and needs nothing here.
local flag_set = require "sbx.cli.flag_set"
local json = require "sbx.util.json"
local record = require "sbx.results.record"
local suites = require "sbx.suite"
local text = require "sbx.util.text"

local recorded_flags = {}

local FIELDS = {
  ["--task"] = { "choice", "globs" },
  ["--limit"] = { "choice", "limit" },
  ["--data"] = { "suite", "options", "data" },
  ["--seed"] = { "seed" },
  ["--attempts"] = { "attempts" },
  ["--repairs"] = { "repairs" },
  ["--agent"] = { "agent", "name" },
  ["--tool-mode"] = { "agent", "tool_mode" },
  ["--command-timeout"] = { "agent", "command_timeout" },
  ["--model"] = { "models" },
  ["--base-url"] = { "endpoint", "base_url" },
  ["--api-key-env"] = { "endpoint", "api_key_env" },
  ["--retries"] = { "endpoint", "retries" },
  ["--max-steps"] = { "budgets", "steps" },
  ["--max-trial-tokens"] = { "budgets", "tokens" },
  ["--jobs"] = { "jobs" },
  ["--ephemeral"] = { "ephemeral" },
}

local SAMPLING =
  { temperature = "number", top_p = "number", max_tokens = "number", reasoning_effort = "string" }

---@param value any
---@return (string|true)[]?
local function values_of(value)
  local values = {}
  for position, member in ipairs(type(value) == "table" and value or { value or nil }) do
    local as_it_is = member == true or type(member) == "string"
    values[position] = as_it_is and member or json.encode(member)
  end
  return values[1] and values
end

---@param run table
---@param keys string[]
---@return any
local function field_of(run, keys)
  local holder = json.get("table", run, table.unpack(keys, 1, #keys - 1))
  return holder and holder[keys[#keys]]
end

---@param set sbx.FlagSet
---@param sampling table
local function add_sampling(set, sampling)
  local rest = {}
  for field, value in pairs(sampling) do
    if SAMPLING[field] == type(value) then
      set[suites.flag_for(field)] = values_of(value)
    else
      rest[field] = value
    end
  end
  set["--extra-body"] = next(rest) and { json.encode(rest) }
end

---@param set sbx.FlagSet
---@param suite sbx.Suite
---@param options table
local function add_options(set, suite, options)
  for name, option in pairs(suite.options) do
    local values = values_of(options[name])
    -- A default comes back by itself, and with any secret that the record lacks.
    local is_default = flag_set.same(values, values_of(record.without_secrets(option.default)))
    set[suites.flag_for(name)] = not is_default and values or nil
    if option.default == true and options[name] == false then
      set[suites.flag_for("no_" .. name)] = { true }
    end
  end
end

---@param run table
---@param suite sbx.Suite
---@return sbx.FlagSet
local function from_settings(run, suite)
  local set = {}
  for flag, keys in pairs(FIELDS) do
    set[flag] = values_of(field_of(run, keys))
  end
  for name, origin in pairs(run.limit_origins) do
    if origin == "--" .. name then
      set[origin] = values_of(run.limits[name])
    end
  end
  local shard, bases = json.get("table", run.choice, "shard"), {}
  set["--shard"] = shard and { ("%s/%s"):format(shard.index, shard.count) }
  for position, from in ipairs(text.sorted_keys(json.get("table", run, "base_images") or {})) do
    bases[position] = ("%s=%s"):format(from, run.base_images[from])
  end
  set["--base-image"] = values_of(bases)
  add_sampling(set, run.sampling)
  for name in pairs(json.get("table", run.agent, "options") or {}) do
    set[suites.flag_for(name)] = nil
  end
  add_options(set, suite, run.suite.options)
  return set
end

---Whether OPENAI_BASE_URL gave the endpoint. It may hold secrets that the record lacks.
---@param run table
---@return boolean
local function endpoint_is_ambient(run)
  local function host_of(url)
    return (url or ""):gsub("//[^/]*@", "//"):match "//([^/?%s]+)"
  end
  local ambient = host_of(os.getenv "OPENAI_BASE_URL")
  local recorded = host_of(json.get("string", run, "endpoint", "base_url"))
  return ambient ~= nil and (run.command ~= nil or ambient == recorded)
end

---@param run table run.json
---@param suite sbx.Suite
---@return sbx.FlagSet
function recorded_flags.of(run, suite)
  local settings, words = from_settings(run, suite), {}
  if endpoint_is_ambient(run) then
    settings["--base-url"] = nil
  end
  -- Where each model may have its own key, only a flag that was given applies to them all.
  if run.model_settings or run.judge then
    settings["--api-key-env"] = nil
  end
  for position, word in ipairs(json.get("table", run, "command", "flags") or {}) do
    words[position] = tostring(word)
  end
  return flag_set.merge(settings, flag_set.of(words))
end

return recorded_flags
