-- sbx-lua remote: runs that go on without this machine. Each action is in cli/remote.
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local platforms = require "sbx.cli.remote.platforms"
local suite_command = require "sbx.cli.run"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@class sbx.RemoteAction
---@field flags sbx.Flag[]
---@field most_ids? number how many runs it can name; none by default
---@field needs_id? boolean
---@field run? fun(given: table, program: string): boolean
---@field run_suite? function in its place, as sbx.SuiteCommand has it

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
  local action, command = require("sbx.cli.remote.actions")[name], platforms.flags() --[[@as table]]
  table.move(action.flags, 1, #action.flags, #command + 1, command)
  command.usage = ("remote %s [flags]"):format(entry[1])
  command.description = entry[2] .. (action.run_suite and TAKES_RUN_FLAGS or "")
  command.most_words = action.most_ids
  command.needs_word = action.needs_id
    and ("remote %s takes a run's id; `remote status` lists them"):format(name)
  return action, command
end

---@type sbx.Command
return function(words, program)
  local name, arguments = words[1], table.move(words, 2, #words, 1, {})
  if name == "--as-worker" then
    return require("sbx.remote.worker").main(arguments)
  elseif name == "--help" or name == "-h" then
    print(flags.help(overview()))
    return 0
  elseif not name or name:find "^%-" then
    errors.usage "name an action first, as in: sbx-lua remote status (--help lists them)"
  end

  local action, command = find(name)
  if action.run_suite and arguments[1] ~= "--help" and arguments[1] ~= "-h" then
    local other = { name = "remote " .. name, syntax = command, run = action.run_suite }
    return suite_command.of(other)(arguments, program)
  end
  return flags.command(command, function(given)
    return action.run(given, program) and 0 or 1
  end)(arguments, program)
end
