-- Settles a run's configuration from the suite, the config file, the environment and the flags.
local agents = require "sbx.agent"
local config_file = require "sbx.cli.config_file"
local errors = require "sbx.util.errors"
local limits = require "sbx.sandbox.limits"
local log = require "sbx.util.log"
local suites = require "sbx.suite"
local validate = require "sbx.util.validate"

local settings = {}

---@param name string
---@return string
function settings.limit_variable(name)
  return "SBX_" .. name:upper()
end

---@param name string
---@return number?
function settings.limit_in_environment(name)
  local variable = settings.limit_variable(name)
  local value = validate.name(os.getenv(variable))
  return value and validate.value(value, limits.OF_SUITE[name], variable, errors.usage)
end

---@param name string
---@return string
local function limit_flag(name)
  return "--" .. name
end

---@param suite sbx.Suite
---@param file sbx.ConfigFile
---@param given table
---@return sbx.Limits, table<string, string>
local function layered_limits(suite, file, given)
  local from_environment = {}
  for name in pairs(limits.OF_SUITE) do
    from_environment[name] = settings.limit_in_environment(name)
  end
  for name in pairs(file.suites) do
    if name ~= suite.name and validate.nearest(name, { [suite.name] = true }) then
      log.line(
        "Warning: %s has limits for '%s', and this suite is '%s'.",
        config_file.NAME,
        name,
        suite.name
      )
    end
  end
  return limits.resolve {
    { origin = "suite", limits = suite.limits },
    { origin = config_file.NAME, limits = (file.suites[suite.name] or {}).limits or {} },
    { origin = settings.limit_variable, limits = from_environment },
    { origin = limit_flag, limits = given },
  }
end

---The models are left to sbx.cli.models, since --list and --show-config need none.
---@param suite sbx.Suite
---@param script string
---@param given table the built-in flags
---@param options table the suite's own
---@return sbx.RunConfig
function settings.resolve(suite, script, given, options)
  local file = config_file.load()
  for _, mapping in ipairs(given.base_image) do
    file.base_images[mapping.from] = mapping.to
  end
  for _, shared in ipairs { "data", "seed" } do
    if not suite.options[shared] then
      options[shared] = given[shared]
    end
  end
  local values, origins = layered_limits(suite, file, given)
  local player = given.player or agents.find "oracle"
  return {
    suite = suite,
    script = script,
    folder = script:match("^(.*)/") or ".",
    options = options,
    choice = { globs = given.task, limit = given.limit, shard = given.shard },
    player = player,
    agent = {
      name = player.name,
      tool_mode = given.tool_mode,
      command_timeout = given.command_timeout,
    },
    oracle_by_default = not given.agent and player.name == "oracle",
    models = {},
    model_entries = file.models,
    attempts = given.attempts,
    repairs = given.repairs or suites.default_repairs(suite, options),
    jobs = given.jobs,
    trial_retries = given.trial_retries,
    max_errors = given.max_errors,
    limits = values,
    limit_origins = origins,
    settings = {
      engine = given.engine,
      registry = given.registry,
      ephemeral = given.ephemeral,
      allow_unenforced = given.allow_unenforced,
      base_images = file.base_images,
    },
    out = given.out,
  }
end

return settings
