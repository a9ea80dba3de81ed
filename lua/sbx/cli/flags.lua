-- Parses a suite's command line: the built-in flags, the suite's own and its agent's.
local BUILT_IN = require "sbx.cli.built_in_flags"
local agents = require "sbx.agent"
local argparse = require "argparse"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local suites = require "sbx.suite"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local flags = {}

local VALUE_NAMES = { number = "N", integer = "N", duration = "TIME" }

---@param flag sbx.Flag
---@return string names all of them
---@return string long the last of them
---@return string? value what its value is called
local function parts_of(flag)
  local names, value = flag[1]:match("^(.*) (%u%S*)$")
  names = names or flag[1]
  return names, names:match("%S+$"), value
end

---@param flag sbx.Flag
---@return string long its long name
---@return string key the same as it is once parsed, with '_' for '-'
function flags.names_of(flag)
  local _, long = parts_of(flag)
  return long, (long:sub(3):gsub("-", "_"))
end

---One of a run's flags, for another command to take too.
---@param long string
---@return sbx.Flag
function flags.built_in(long)
  for _, group in ipairs(BUILT_IN) do
    for _, flag in ipairs(group) do
      if flags.names_of(flag) == long then
        return flag
      end
    end
  end
  error("there is no flag " .. long)
end

---@param name string
---@param option sbx.Option
---@return sbx.Flag
local function flag_of_option(name, option)
  local usage, help = suites.flag_for(name), { option.help }
  if option.type ~= "boolean" then
    local value = VALUE_NAMES[option.type] or option.names_files and "PATH" or name:upper()
    usage = usage .. " " .. value
  end
  if option.choices then
    table.insert(help, ("One of %s."):format(table.concat(option.choices, ", ")))
  end
  return {
    usage,
    table.concat(help, " "),
    default = option.default,
    repeats = option.type == "list",
  }
end

---@param flag sbx.Flag
---@return string
local function help_of(flag)
  local help, default = flag[2], flag.default
  if flag.repeats then
    help = help .. " May be repeated."
  end
  if type(default) == "table" then
    default = table.concat(default, ", ")
  end
  if default and default ~= "" then
    help = ("%s Default: %s."):format(help, default == true and "on" or default)
  end
  return (help:gsub("^ ", ""))
end

---@param parser table
---@param flag sbx.Flag
---@param target string
---@return table
local function declare(parser, flag, target)
  local names, _, value = parts_of(flag)
  local element = value and parser:option(names):argname(value) or parser:flag(names)
  return element:description(help_of(flag)):target(target):count(flag.repeats and "*" or "0-1")
end

---@param usage string
---@param description? string
---@return table parser
local function new_parser(usage, description)
  local parser = argparse(usage, description):add_help(false)
  parser:usage("Usage: " .. usage):help_description_margin(30):help_max_width(100)
  parser:argument("strays"):args("*"):hidden(true)
  return parser
end

---@param parser table
---@param arguments string[]
---@return table parsed
local function read(parser, arguments)
  local ok, parsed = parser:pparse(arguments)
  return ok and parsed
    or errors.usage("%s (--help lists the flags)", (parsed:gsub("\nDid", "; did")))
end

---A suite or an agent.
---@alias sbx.FlagOwner { name: string, description?: string, options?: table<string, sbx.Option> }

---Declares an owner's flags, but for those whose names are taken, and takes theirs.
---@param parser table
---@param owner sbx.FlagOwner
---@param taken table<string, sbx.FlagOwner>
local function declare_own(parser, owner, taken)
  local elements = {}
  for _, name in ipairs(text.sorted_keys(owner.options or {})) do
    local flag, long = flag_of_option(name, owner.options[name]), suites.flag_for(name)
    if not taken[long] then
      taken[long] = owner
      elements[#elements + 1] = declare(parser, flag, "own " .. name)
    end
    if taken[long] == owner and flag.default == true then
      local opposite = { suites.flag_for("no_" .. name), ("Turn %s off."):format(long) }
      elements[#elements + 1] = declare(parser, opposite, "not " .. name)
    end
  end
  parser:group(("Options of %s"):format(owner.name), table.unpack(elements))
end

---The built-in flags that a use of a suite offers, with its own defaults.
---@param suite sbx.Suite
---@param use? sbx.SuiteUse
---@return { title: string, [integer]: sbx.Flag }[]
local function built_in_flags(suite, use)
  local groups = {}
  for position, group in ipairs(BUILT_IN) do
    groups[position] = { title = group.title }
    for _, flag in ipairs(group) do
      local change = use and use.flags[flags.names_of(flag)]
      local is_unused = use and group.of_agents and not (group.of_judges and suite.judge)
      local is_withheld = change == false or is_unused
      local changes = change or { is_withheld = is_withheld }
      table.insert(groups[position], setmetatable(changes, { __index = flag }))
    end
  end
  return groups
end

---@param owners sbx.FlagOwner[] the suite first
---@param command string how it was called
---@param use? sbx.SuiteUse
---@return table parser
---@return table<string, sbx.FlagOwner> taken
local function build_parser(owners, command, use)
  local parser, taken = new_parser(command .. " [flags]", (use or owners[1]).description), {}
  for _, owner in ipairs(owners) do
    declare_own(parser, owner, taken)
  end
  for _, group in
    ipairs(built_in_flags(owners[1] --[[@as sbx.Suite]], use))
  do
    local elements = {}
    for _, flag in ipairs(group) do
      local _, long = parts_of(flag)
      if not taken[long] and not flag.is_withheld then
        elements[#elements + 1] = declare(parser, flag, long)
      end
    end
    parser:group(group.title, table.unpack(elements))
  end
  return parser, taken
end

---@param flag sbx.Flag
---@param parsed table
---@return string key its long name, with '_' for '-'
---@return any value
local function built_in_value(flag, parsed)
  local long, key = flags.names_of(flag)
  local takes_value, given, rule = select(3, parts_of(flag)), parsed[long], flag[3] or validate.name
  if flag.repeats then
    local values = {}
    for position, value in ipairs(given or {}) do
      values[position] = validate.value(value, rule, long, errors.usage)
    end
    return key, values
  elseif given == nil then
    return key, flag.default
  elseif not takes_value then
    return key, true
  end
  return key, validate.value(given, rule, long, errors.usage)
end

---@param name string
---@param option sbx.Option
---@param parsed table
---@return any
local function own_value(name, option, parsed)
  local value = parsed["own " .. name]
  if value == nil or option.type == "list" and #value == 0 then
    value = option.default
  end
  if option.type == "boolean" then
    return value == true and not parsed["not " .. name]
  elseif value ~= nil then
    value = validate.value(value, suites.option_rule(option), suites.flag_for(name), errors.usage)
  end
  return option.type == "list" and json.array(value) or value
end

---@param owner sbx.FlagOwner
---@param parsed table
---@param taken table<string, sbx.FlagOwner>
---@return table
local function own_values(owner, parsed, taken)
  local values = {}
  for name, option in pairs(owner.options or {}) do
    local flag = suites.flag_for(name)
    local value = own_value(name, option, taken[flag] == owner and parsed or {})
    local is_missing = value == nil or option.type == "list" and #value == 0
    if option.required and is_missing and not parsed["--help"] then
      errors.usage("%s needs %s (--help lists the flags)", owner.name, flag)
    end
    values[name] = value
  end
  return values
end

---The agent has flags of its own, so it must be found before the rest can be parsed. With a model
---and no --agent, it is bash.
---@param suite sbx.Suite
---@param arguments string[]
---@return sbx.Agent?
function flags.named_agent(suite, arguments)
  for position, argument in ipairs(suite.options.agent and {} or arguments) do
    local name = argument == "--agent" and arguments[position + 1]
      or argument:match("^%-%-agent=(.*)")
    if name and name:find("^[^-]") then
      return agents.find(name)
    end
  end
  for _, argument in ipairs(arguments) do
    local is_model = not suite.options.model and (argument .. "="):find "^%-%-model="
    if is_model or argument == "--help" or argument == "-h" then
      return agents.find "bash"
    end
  end
end

---@param suite sbx.Suite
---@param command string how it was called
---@param arguments string[]
---@param use? sbx.SuiteUse
---@return table built_in by name, with '_' for '-'; `help` is the text to print, `player` the agent
---that is named or implied, and `player_options` the values of its flags
---@return table own the suite's options
function flags.parse(suite, command, arguments, use)
  local agent = not use and flags.named_agent(suite, arguments) or nil
  local parser, taken = build_parser({ suite, agent }, command, use)
  local parsed = read(parser, arguments)
  if parsed.strays[1] then
    local mend = "put quotes around a glob or a value with spaces (--help lists the flags)"
    errors.usage("'%s' is not a flag; %s", text.line(parsed.strays[1], 60), mend)
  end
  local built_in = { player = agent, player_options = agent and own_values(agent, parsed, taken) }
  for _, group in ipairs(built_in_flags(suite, use)) do
    for _, flag in ipairs(group) do
      local key, value = built_in_value(flag, parsed)
      built_in[key] = value
    end
  end
  built_in.help = built_in.help and parser:get_help()
  return built_in, own_values(suite, parsed, taken)
end

---@class sbx.CommandSyntax
---@field usage string
---@field description string
---@field most_words? number how many it takes that are not flags; none by default
---@field needs_word? string what to say if it gets none
---@field [integer] sbx.Flag

---Parses the flags of a command that runs no suite. For --help it prints that, and gives nil.
---@param command sbx.CommandSyntax
---@param arguments string[]
---@return table? given by name, with '_' for '-'; and as a list, the words that are not flags
function flags.parse_command(command, arguments)
  local parser = new_parser("sbx-lua " .. command.usage, command.description)
  for _, flag in ipairs(command) do
    declare(parser, flag, (flags.names_of(flag)))
  end
  declare(parser, { "-h --help", "Print this, and stop." }, "--help")
  local parsed = read(parser, arguments)
  if parsed["--help"] then
    return print(parser:get_help())
  end
  local given = parsed.strays
  if #given > (command.most_words or 0) then
    local stray = text.line(given[#given], 60)
    errors.usage("'%s' is one word too many for: sbx-lua %s", stray, command.usage)
  elseif #given == 0 and command.needs_word then
    errors.usage("%s", command.needs_word)
  end
  for _, flag in ipairs(command) do
    local key, value = built_in_value(flag, parsed)
    given[key] = value
  end
  return given
end

return flags
