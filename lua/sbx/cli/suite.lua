-- What sbx-lua does with a script that returns a suite.
local agent_settings = require "sbx.cli.agent"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local flags = require "sbx.cli.flags"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local models = require "sbx.cli.models"
local plan = require "sbx.run.plan"
local run = require "sbx.run"
local settings = require "sbx.cli.settings"
local text = require "sbx.util.text"

local command = {}

---Returns whether all went well.
---@alias sbx.Play fun(config: sbx.RunConfig, tasks: sbx.Task[], data: sbx.DataFacts): boolean

---How the suite was called.
---@class sbx.Call
---@field program string
---@field script string
---@field name string the script or suite as the user named it
---@field arguments string[]
---@field use? sbx.SuiteUse if the command offers other flags than a run
---@field models? table<string, sbx.ModelEntry> in place of the config file's
---@field run? sbx.Play in place of running the trials here

---@param config sbx.RunConfig
local function show_config(config)
  for _, name in ipairs(limits.NAMES) do
    local value = limits.show(name, config.limits[name])
    print(("%-7s %-9s %s"):format(name, value, config.limit_origins[name]))
  end
end

---@param suite sbx.Suite
---@param call sbx.Call
---@param arguments string[]
---@return sbx.RecordedCommand
local function command_of(suite, call, arguments)
  local given = flag_set.of(arguments)
  if not suite.options.out then
    given["--out"] = nil
  end
  local safe, withheld = flag_set.without_secrets(given)
  return {
    folder = fs.real_path ".",
    script = call.script,
    flags = json.array(flag_set.words(safe)),
    withheld = json.array(withheld),
  }
end

---@param suite sbx.Suite
---@param call sbx.Call
---@param resumption? sbx.Resumption
---@return integer status
function command.run(suite, call, resumption)
  local function parse(arguments)
    return flags.parse(suite, "sbx-lua " .. call.name, arguments, call.use)
  end
  local arguments = resumption and resumption:replay(suite, call.script, parse) or call.arguments
  local given, options = parse(arguments)
  if given.help then
    print(given.help)
    return 0
  end
  local config = settings.resolve(suite, call.script, given, options)
  config.program, config.command = call.program, command_of(suite, call, arguments)
  if resumption then
    resumption:restore(config)
  elseif #given.model > 1 then
    models.refuse_flags_for_each(flag_set.of(arguments), suite)
  end
  if given.show_config then
    show_config(config)
    return 0
  elseif not given.list then
    config.model_entries = call.models or config.model_entries
    agent_settings.add(config, given)
    models.add(config, given)
  end

  -- Whatever the script opened while it loaded was opened without the flags.
  engine.close()
  engine.configure(config.settings)
  local tasks, data = plan.load_tasks(suite, options)
  tasks = plan.choose(tasks, config.choice)
  if given.list then
    for _, task in ipairs(tasks) do
      print(text.printable(task.id))
    end
    return 0
  elseif #tasks == 0 then
    errors.usage(
      "--shard %d/%d has no tasks; use fewer shards",
      given.shard.index,
      given.shard.count
    )
  end
  return (call.run or run.suite)(config, tasks, data) and 0 or 1
end

return command
