-- What a run of the first release was given. Its record has that as flags, and in other fields.
-- Later records have `command.given`, so nothing is ever added here.
local json = require "sbx.util.json"
local settings = require "sbx.run.settings"
local suites = require "sbx.suite"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"

local FIELDS = {
  task = { "choice", "globs" },
  limit = { "choice", "limit" },
  attempts = { "attempts" },
  repairs = { "repairs" },
  agent = { "agent", "name" },
  tool_mode = { "agent", "tool_mode" },
  command_timeout = { "agent", "command_timeout" },
  model = { "models" },
  api_key_env = { "endpoint", "api_key_env" },
  retries = { "endpoint", "retries" },
  max_steps = { "budgets", "steps" },
  max_trial_tokens = { "budgets", "tokens" },
  jobs = { "jobs" },
  ephemeral = { "ephemeral" },
}

local SAMPLING =
  { temperature = "number", top_p = "number", max_tokens = "number", reasoning_effort = "string" }

---@param run table
---@return table<string, any>
local function settings_in(run)
  local given, extra, mappings = {}, {}, {}
  for key, path in pairs(FIELDS) do
    local holder = json.get("table", run, table.unpack(path, 1, #path - 1)) or {}
    given[key] = holder[path[#path]] or nil
  end
  for name, origin in pairs(run.limit_origins) do
    given[name] = origin == "--" .. name and run.limits[name] or nil
  end
  local shard = json.get("table", run.choice, "shard")
  given.shard = shard and ("%s/%s"):format(shard.index, shard.count)
  for position, from in ipairs(text.sorted_keys(json.get("table", run, "base_images") or {})) do
    mappings[position] = ("%s=%s"):format(from, run.base_images[from])
  end
  for field, value in pairs(run.sampling) do
    local holder = SAMPLING[field] == type(value) and given or extra
    holder[field] = value
  end
  given.base_image, given.extra_body = mappings[1] and mappings, next(extra) and json.encode(extra)
  return given
end

---Where each flag's value belongs. The suite's flags hide the agent's, and both the built-in ones.
---@param given sbx.Given
---@param run table
---@param suite sbx.Suite
---@return table<string, { holder: table, key: string, is_list?: boolean, value?: boolean }>
local function places(given, run, suite)
  local found = {}
  local function add(holder, key, is_list)
    found[suites.flag_for(key)] = { holder = holder, key = key, is_list = is_list, value = true }
    if holder ~= given.settings then
      local opposite = suites.flag_for("no_" .. key)
      found[opposite] = found[opposite] or { holder = holder, key = key, value = false }
    end
  end
  for key, setting in pairs(settings.BY_KEY) do
    add(given.settings, key, setting.repeats)
  end
  for key, value in pairs(json.get("table", run.agent, "options") or {}) do
    add(given.agent, key, type(value) == "table")
  end
  for key, option in pairs(suite.options) do
    add(given.suite, key, option.type == "list")
  end
  return found
end

---@param run table run.json
---@param suite sbx.Suite
---@return sbx.Given
return function(run, suite)
  local given = { settings = settings_in(run), suite = {}, agent = {} }
  for name in pairs(tables.merge(suite.options, json.get("table", run.agent, "options"))) do
    given.settings[name] = nil
  end
  local place_of, lists, is_settled = places(given, run, suite), {}, {}
  for _, word in ipairs(json.get("table", run, "command", "flags") or {}) do
    local flag, value = tostring(word):match "^([^=]*)=(.*)$"
    local place = place_of[flag or word]
    if place and place.is_list then
      lists[place] = lists[place] or {}
      table.insert(lists[place], value)
      place.holder[place.key] = lists[place]
    elseif place and not (is_settled[place.key] and place.value) then
      place.holder[place.key] = value or place.value
      -- The first --agent counted, and --no-NAME over --NAME.
      is_settled[place.key] = flag == "--agent" or not place.value
    end
  end
  return given
end
