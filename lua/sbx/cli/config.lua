-- sbx.config.lua in the current folder. It is data: it can reach no function, and cannot loop.
local Spec = require "sbx.run.spec"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local providers = require "sbx.model.providers"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local config_file = {}

config_file.NAME = Spec.CONFIG_FILE

local NAME = config_file.NAME
local MOST_INSTRUCTIONS = 1000000
local MOST_KIB = 32 << 10
local EXAMPLE = 'return { suites = { ["my-suite"] = { limits = { memory = "4g" } } } }'
local FIELDS = { suites = validate.table, models = validate.table, base_images = engine.image_map }

---@class sbx.ModelEntry
---@field id? string what the endpoint calls it, if not by the entry's name
---@field base_url? string
---@field api_key_env? string
---@field headers? table<string, string> the variable that holds each
---@field provider? string
---@field api? sbx.Api|"auto"
---@field context_window? integer
---@field price? { input: number, output: number, cached?: number, cache_write?: number }
---@field sampling? table

local MODEL = {
  id = validate.name,
  base_url = validate.name,
  api_key_env = validate.name,
  headers = validate.table,
  provider = validate.one_of(providers.NAMES),
  api = validate.one_of { "auto", "chat", "responses", "messages" },
  context_window = validate.integer(1),
  price = validate.table,
  sampling = validate.rule("a table of a request's fields", function(sampling)
    return type(sampling) == "table"
      and sampling[1] == nil
      and pcall(json.encode, sampling)
      and sampling
  end),
}

local RATE = validate.number(0, 1e6)
local PRICE = { input = RATE, output = RATE, cached = RATE, cache_write = RATE }

---A hook for every instruction, since a few that double a string would fill the memory.
---@return function
local function budget()
  local instructions, most_kib = 0, collectgarbage("count") + MOST_KIB
  return function()
    instructions = instructions + 1
    if instructions > MOST_INSTRUCTIONS then
      error(NAME .. " may not compute for so long", 0)
    elseif collectgarbage("count") > most_kib then
      error(NAME .. " may not use so much memory", 0)
    end
  end
end

---@param source string
---@return any
local function evaluate(source)
  local nothing = setmetatable({}, {
    __index = function(_, name)
      error(name .. " is not defined; this file holds only data, and text needs quotes", 2)
    end,
  })
  local chunk, problem = load(text.clean(source), "@" .. NAME, "t", nothing)
  if not chunk then
    errors.usage("%s%s", tostring(problem):find(NAME, 1, true) and "" or NAME .. ": ", problem)
  end
  local thread = coroutine.create(chunk --[[@as function]])
  debug.sethook(thread, budget(), "", 1)
  -- Any string would lead to the string library.
  local string_methods = getmetatable("")
  debug.setmetatable("", nil)
  local ok, value = coroutine.resume(thread)
  debug.setmetatable("", string_methods)
  if not ok then
    errors.usage("%s", value)
  end
  return value
end

---@param name any
---@param given any
---@return sbx.ModelEntry
local function check_model(name, given)
  if type(name) ~= "string" then
    errors.usage('%s: models must look like { ["name"] = { base_url = … } }', NAME)
  end
  local where = ("%s: models.%s"):format(NAME, name)
  local entry = validate.fields(given, MODEL, where, errors.usage)
  if entry.price then
    entry.price = validate.fields(entry.price, PRICE, where .. ".price", errors.usage)
    for _, rate in ipairs { "input", "output" } do
      validate.value(entry.price[rate], RATE, ("%s.price: %s"):format(where, rate), errors.usage)
    end
  end
  for header, variable in pairs(entry.headers or {}) do
    if type(header) ~= "string" or not header:find "^[%w_-]+$" or not validate.name(variable) then
      errors.usage('%s.headers must look like { ["api-key"] = "NAME_OF_A_VARIABLE" }', where)
    end
  end
  return entry
end

---@return sbx.Config
function config_file.load()
  local source, message, code = fs.read(NAME, { max_bytes = "1m" })
  if not source and code ~= "not_found" then
    errors.usage("%s", message)
  end
  local given = evaluate(source or "return {}")
  if type(given) ~= "table" then
    errors.usage("%s must return a table, such as %s", NAME, EXAMPLE)
  end
  local config = validate.fields(given, FIELDS, NAME, errors.usage)

  local suites = {}
  for name, entry in pairs(config.suites or {}) do
    local where = ("%s: suites.%s"):format(NAME, name)
    local fields = validate.fields(entry, { limits = validate.table }, where, errors.usage)
    suites[name] =
      { limits = validate.fields(fields.limits, limits.OF_SUITE, where .. ".limits", errors.usage) }
  end
  local models = {}
  for name, entry in pairs(config.models or {}) do
    models[name] = check_model(name, entry)
  end
  return { suites = suites, models = models, base_images = config.base_images or {} }
end

return config_file
