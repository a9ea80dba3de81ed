-- Finds today's suite for a recorded run, and sets it up as the run had it.
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local flags = require "sbx.cli.flags"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local log = require "sbx.util.log"
local models = require "sbx.cli.models"
local recorded_flags = require "sbx.cli.recorded_flags"
local scripts = require "sbx.suite.script"
local settings = require "sbx.cli.settings"
local suites = require "sbx.suite"

local setup = {}

---The built-in flags that bear on grading. The rest are the agent's, which does not run again.
local REPLAYED = { "--data", "--seed", "--base-image", "--engine", "--registry", "--ephemeral" }
local OF_THE_JUDGE = {
  "--api-key-env",
  "--base-url",
  "--header",
  "--judge-model",
  "--price",
  "--provider",
  "--retries",
  "--stall-timeout",
}

---@param record table run.json
---@param suite sbx.Suite
---@param anew sbx.FlagSet
---@return string[] arguments
local function arguments_for(record, suite, anew)
  local recorded, wanted, kept = recorded_flags.of(record, suite), { table.unpack(REPLAYED) }, {}
  if suite.judge then
    table.move(OF_THE_JUDGE, 1, #OF_THE_JUDGE, #wanted + 1, wanted)
  end
  for name in pairs(suite.options) do
    table.insert(wanted, suites.flag_for(name))
    table.insert(wanted, suites.flag_for("no_" .. name))
  end
  for _, name in ipairs(wanted) do
    kept[name] = recorded[name]
  end
  for _, name in ipairs(json.get("table", record, "command", "withheld") or {}) do
    if kept[name] and not anew[name] then
      errors.usage("give %s again, since its URL's password and query were not recorded", name)
    end
  end
  return flag_set.words(flag_set.merge(kept, anew))
end

---A limit from a flag stays. So does another that the user set, unless the user sets it anew.
---@param config sbx.RunConfig
---@param record table
local function restore_limits(config, record)
  local is_the_suites = { default = true, suite = true }
  for _, name in ipairs(limits.NAMES) do
    local recorded = json.get("number", record.limits, name)
    local was, now = record.limit_origins[name], config.limit_origins[name]
    if recorded and (was == "--" .. name or not is_the_suites[was] and is_the_suites[now]) then
      config.limits[name], config.limit_origins[name] = recorded, was
    elseif recorded and recorded ~= config.limits[name] then
      local old, new = limits.show(name, recorded), limits.show(name, config.limits[name])
      log.line("The %s limit was %s in the run, and is now %s (%s).", name, old, new, now)
    end
  end
end

---@param run sbx.RunReader
---@param script string
---@param anew sbx.FlagSet what replaces the recorded flags
---@param program string
---@return sbx.RunConfig
function setup.config(run, script, anew, program)
  local record, suite = run.record, scripts.run_main(script, {}, program)
  if not suites.is(suite) then
    errors.usage("%s returns no suite", script)
  elseif suite.name ~= record.suite.name then
    local message = "%s is a run of %s, and %s is the suite %s"
    errors.usage(message, run.path, record.suite.name, script, suite.name)
  elseif not suite.grade then
    errors.usage("the suite %s has no grade function, so it cannot grade a submission", suite.name)
  end
  local given, options = flags.parse(suite, "sbx-lua regrade", arguments_for(record, suite, anew))
  local config = settings.resolve(suite, script, given, options)
  config.models, config.attempts, config.repairs = record.models, record.attempts, record.repairs
  config.agent = record.agent
  restore_limits(config, record)
  models.add_judge(config, given)
  return config
end

return setup
