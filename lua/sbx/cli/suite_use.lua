-- What the commands that take a suite and its flags, and choose the agent themselves, share.
local RunReader = require "sbx.results.reader"
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local json = require "sbx.util.json"
local run = require "sbx.run"
local scripts = require "sbx.suite.script"
local suite_command = require "sbx.cli.suite"
local suites = require "sbx.suite"

local suite_use = {}

---@class sbx.SuiteUse
---@field name string the command's
---@field description string
---@field flags table<string, table|false> changes to built-in flags, or false to withhold one
---@field run sbx.Play

local ANY_SUITE = { name = "SUITE", options = {} }

---Runs the script that a command's first word names.
---@param command string
---@param words string[]
---@param program string
---@return sbx.Suite
---@return sbx.Call
function suite_use.load(command, words, program)
  local name, arguments = words[1], table.move(words, 2, #words, 1, {})
  if not name or name:find "^%-" then
    errors.usage("name a suite first, as in: sbx-lua %s SUITE [flags]", command)
  end
  local script = scripts.find(name)
  local suite = scripts.run_main(script, arguments, program)
  if not suites.is(suite) then
    errors.usage("%s must return sbx.suite { … }", script)
  end
  return suite,
    { program = program, script = script, name = command .. " " .. name, arguments = arguments }
end

---@param use sbx.SuiteUse
---@return sbx.Command
function suite_use.command(use)
  return function(words, program)
    local suite = ANY_SUITE --[[@as sbx.Suite]]
    local call = { program = program, script = "", name = use.name .. " SUITE", arguments = words }
    if words[1] == "--help" or words[1] == "-h" then
      call.arguments = { words[1] }
    else
      suite, call = suite_use.load(use.name, words, program)
    end
    call.use, call.run = use, use.run
    return suite_command.run(suite, call)
  end
end

---The recorded command is made that of a plain run which does the same, so that it can be resumed.
---@param config sbx.RunConfig
---@return sbx.RecordedCommand
local function plain_command(config)
  local given = assert(config.command)
  local recorded = flag_set.of(given.flags)
  local implied =
    { agent = config.agent.name, attempts = config.attempts, repairs = config.repairs }
  for name, value in pairs(implied) do
    if not config.suite.options[name] then
      recorded["--" .. name] = { tostring(value) }
    end
  end
  local flags = json.array(flag_set.words(recorded))
  return { folder = given.folder, script = given.script, flags = flags, withheld = given.withheld }
end

---Runs the trials with this agent, and prints no table.
---@param agent sbx.Agent
---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return sbx.RunReader
function suite_use.play(agent, config, tasks, data)
  local folder
  config.player, config.agent.name, config.oracle_by_default = agent, agent.name, false
  config.command = plain_command(config)
  function config.report(_, path)
    folder = path
  end
  run.suite(config, tasks, data)
  return RunReader.open(folder)
end

return suite_use
