-- sbx.config.lua in the current folder. It is data: it can reach no function, and cannot loop.
local check = require "sbx.check"
local engine = require "sbx.engine"
local errors = require "sbx.errors"
local fs = require "sbx.fs"
local limits = require "sbx.limits"
local text = require "sbx.text"

local config_file = {}

config_file.NAME = "sbx.config.lua"

local NAME = config_file.NAME
local MOST_INSTRUCTIONS = 1000000
local MOST_KIB = 32 << 10
local EXAMPLE = 'return { suites = { ["my-suite"] = { limits = { memory = "4g" } } } }'
local FIELDS = { suites = check.table, base_images = engine.image_map }

---@class sbx.ConfigFile
---@field suites table<string, { limits: sbx.Limits }>
---@field base_images table<string, string>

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

---@return sbx.ConfigFile
function config_file.load()
  local source, message, code = fs.read(NAME, { max_bytes = "1m" })
  if not source and code ~= "not_found" then
    errors.usage("%s", message)
  end
  local given = evaluate(source or "return {}")
  if type(given) ~= "table" then
    errors.usage("%s must return a table, such as %s", NAME, EXAMPLE)
  end
  local config = check.fields(given, FIELDS, NAME, errors.usage)

  local suites = {}
  for name, entry in pairs(config.suites or {}) do
    local where = ("%s: suites.%s"):format(NAME, name)
    local fields = check.fields(entry, { limits = check.table }, where, errors.usage)
    suites[name] =
      { limits = check.fields(fields.limits, limits.OF_SUITE, where .. ".limits", errors.usage) }
  end
  return { suites = suites, base_images = config.base_images or {} }
end

return config_file
