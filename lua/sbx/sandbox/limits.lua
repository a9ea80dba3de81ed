-- The limits of a sandbox and of an agent's time: their rules, defaults and layers.
local errors = require "sbx.util.errors"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local limits = {}

---@class sbx.Limits
---@field pids? integer processes and threads
---@field memory? integer|string
---@field cpus? number
---@field disk? integer|string
---@field time? number|string the agent's clock; a suite's limit, not a sandbox's

---@param least string
---@return sbx.Rule
local function size_of_at_least(least)
  return validate.rule(("a size of at least %s, such as 512m or 2G"):format(least), function(value)
    local bytes = units.size(value)
    return bytes and bytes >= units.size(least) and bytes
  end)
end

limits.NAMES = { "pids", "memory", "cpus", "disk", "time" }

limits.OF_SANDBOX = {
  pids = validate.integer(1, 4000000),
  memory = size_of_at_least "16m",
  cpus = validate.number(0.01, 4096),
  disk = size_of_at_least "1m",
}

limits.OF_SUITE = { time = validate.duration }
for name, rule in pairs(limits.OF_SANDBOX) do
  limits.OF_SUITE[name] = rule
end

local DEFAULTS = { pids = 256, memory = 2 << 30, cpus = 1, disk = 4 << 30, time = 900 }

---@param name string
---@return string
function limits.variable(name)
  return "SBX_" .. name:upper()
end

---@param name string
---@return number?
function limits.in_environment(name)
  local value = validate.name(os.getenv(limits.variable(name)))
  return value and validate.value(value, limits.OF_SUITE[name], limits.variable(name), errors.usage)
end

---@class sbx.LimitLayer
---@field origin string|fun(name: string): string
---@field limits sbx.Limits already checked

---@param layers sbx.LimitLayer[] each overrides those before it
---@return sbx.Limits
---@return table<string, string> origins
function limits.resolve(layers)
  local values, origins = {}, {}
  for name, default in pairs(DEFAULTS) do
    values[name], origins[name] = default, "default"
    for _, layer in ipairs(layers) do
      if layer.limits[name] then
        local origin = layer.origin
        values[name] = layer.limits[name]
        origins[name] = type(origin) == "function" and origin(name) or origin
      end
    end
  end
  return values, origins
end

---@param origin any
---@return boolean whether a config file, a variable or a flag set the limit
function limits.is_users(origin)
  return origin ~= "default" and origin ~= "suite"
end

---@param name string
---@param value number
---@return string
function limits.show(name, value)
  if name == "memory" or name == "disk" then
    return units.show_size(value --[[@as integer]])
  end
  return name == "time" and units.show_duration(value) or ("%.14g"):format(value)
end

return limits
