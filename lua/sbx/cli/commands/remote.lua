-- sbx-lua remote: runs that go on without this machine. Each action is in sbx/remote/actions.
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local flags = require "sbx.cli.flags"
local platforms = require "sbx.cli.remote.platforms"
local suite_use = require "sbx.cli.suite_use"
local suites = require "sbx.suite"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@class sbx.RemoteAction
---@field flags sbx.Flag[]
---@field most_ids? number how many runs it can name; none by default
---@field needs_id? boolean
---@field takes_suite? boolean
---@field run fun(given: table, program: string, suite: sbx.Suite, call: sbx.Call): boolean

---How each is called, and what it does.
local ACTIONS = {
  { "run SUITE", "Uploads a suite, starts its workers, and prints the run's id." },
  { "status [ID...]", "Shows the runs that are not pulled yet, or one run's workers." },
  { "logs ID", "Prints what a run's workers have printed." },
  { "pull [ID...]", "Makes run folders of the runs that are over and not pulled yet." },
  { "cancel ID...", "Removes a run's workers, and keeps its results." },
  { "resume ID", "Starts again the workers that failed, went stale or never started." },
  { "clobber ID...", "Deletes runs from the vault." },
  { "provision", "Builds the workers' image, which run does too if it must." },
  { "deprovision", "Removes the workers' image, and keeps the vault." },
}

local DESCRIPTION = "Runs a suite on Kubernetes or Daytona, where it goes on without this machine."
local TAKES_RUN_FLAGS = " It also takes the flags that `sbx-lua SUITE --help` lists."

---@return sbx.CommandSyntax
local function overview()
  local lines = { DESCRIPTION, "" }
  for _, entry in ipairs(ACTIONS) do
    table.insert(lines, ("%-15s %s"):format(entry[1], entry[2]))
  end
  local description = table.concat(lines, "\n") .. "\n\n`remote ACTION --help` lists its flags."
  return { usage = "remote ACTION [flags]", description = description, platforms.flags()[1] }
end

---@param name string
---@return sbx.RemoteAction
---@return sbx.CommandSyntax
local function find(name)
  local known = {}
  for _, entry in ipairs(ACTIONS) do
    known[entry[1]:match "%a+"] = entry
  end
  local entry = known[name]
  if not entry then
    errors.usage(
      "remote has no action '%s'; %s",
      text.line(name, 60),
      validate.suggest(name, known)
    )
  end
  local action, command = require("sbx.cli.remote." .. name), platforms.flags() --[[@as table]]
  table.move(action.flags, 1, #action.flags, #command + 1, command)
  command.usage = ("remote %s [flags]"):format(entry[1])
  command.description = entry[2] .. (action.takes_suite and TAKES_RUN_FLAGS or "")
  command.most_words = action.most_ids
  command.needs_word = action.needs_id
    and ("remote %s takes a run's id; `remote status` lists them"):format(name)
  return action, command
end

---Takes the action's flags out of a suite's. Where two share a name, the suite's or agent's wins.
---@param call sbx.Call
---@param suite sbx.Suite
---@param command sbx.Flag[]
---@return string[] arguments
local function take_flags(call, suite, command)
  local theirs, ours, is_own = flag_set.of(call.arguments), {}, {}
  for _, owner in ipairs { suite, flags.named_agent(suite, call.arguments) } do
    for name in pairs(owner.options or {}) do
      is_own[suites.flag_for(name)] = true
    end
  end
  for _, flag in ipairs { { "--help" }, table.unpack(command) } do
    local long = flags.names_of(flag)
    if not is_own[long] then
      ours[long], theirs[long] = theirs[long], nil
    end
  end
  call.arguments = flag_set.words(theirs)
  return flag_set.words(ours)
end

---@type sbx.Command
return function(words, program)
  local name, arguments = words[1], table.move(words, 2, #words, 1, {})
  if name == "--as-worker" then
    return require("sbx.remote.worker").main(arguments)
  elseif name == "--help" or name == "-h" then
    flags.parse_command(overview(), { name })
    return 0
  elseif not name or name:find "^%-" then
    errors.usage "name an action first, as in: sbx-lua remote status (--help lists them)"
  end

  local action, command = find(name)
  local suite, call
  if action.takes_suite and arguments[1] ~= "--help" and arguments[1] ~= "-h" then
    suite, call = suite_use.load("remote " .. name, arguments, program)
    arguments = take_flags(call, suite, command)
  end
  local given = flags.parse_command(command, arguments)
  if not given then
    return 0
  end
  return action.run(given, program, suite, call) and 0 or 1
end
