-- An agent's declaration, checked as a whole before anything runs.
local abilities = require "sbx.agent.abilities"
local errors = require "sbx.util.errors"
local program = require "sbx.agent.program"
local recipes = require "sbx.sandbox.image.recipe"
local suites = require "sbx.suite"
local validate = require "sbx.util.validate"

local declaration = {}

---@class sbx.Install: sbx.Recipe
---@field folder string the part of the image that is laid over a suite's
---@field check? string[] a command that prints the agent's version

---@class sbx.Access
---@field env? string[] variables to forward
---@field home? string[] folders of the user's home to mount
---@field workspace? string a folder for the trials' working folders
---@field network? boolean

---What is known before any trial.
---@class sbx.AgentSetting: sbx.ModelFacts
---@field options table
---@field model? string
---@field has_gateway? boolean in `prepare`; a turn has the gateway itself

---@class sbx.AgentDeclaration
---@field name string
---@field version? string
---@field install? sbx.Install
---@field access? sbx.Access
---@field apis? sbx.Api[] those that its program speaks; any by default
---@field supports? sbx.Ability[] what it takes from a suite beside the prompt
---@field gateway? boolean false if only the host calls the model, and nothing in the sandbox
---@field needs_model? boolean by default, only one with an `install` does
---@field options? table<string, sbx.Option>
---@field command? string|string[]|fun(turn: sbx.Turn): string|string[]
---@field prompt? "stdin"|"argument"|"file"
---@field env? table<string, string|number>|fun(turn: sbx.Turn): table<string, string|number>?
---@field files? table<string, string>|fun(turn: sbx.Turn): table<string, string>?
---@field on_line? fun(line: string, turn: sbx.Turn)
---@field prepare? fun(setting: sbx.AgentSetting)
---@field work? fun(turn: sbx.Turn, box: sbx.Sandbox): string?
---@field abort? fun(turn: sbx.Turn)
---@field reply? fun(turn: sbx.Turn): string, string?

local Agent = { __name = "sbx.Agent" }

local table_or_callback =
  validate.any_of("a table, or a function", validate.table, validate.callback)

local OF_PROGRAM = {
  command = validate.any_of("a list, a string or a function", validate.name, table_or_callback),
  prompt = validate.one_of { "stdin", "argument", "file" },
  env = table_or_callback,
  files = table_or_callback,
  on_line = validate.callback,
}

local AGENT = {
  name = suites.NAME,
  version = validate.name,
  install = validate.table,
  access = validate.table,
  apis = validate.list(validate.one_of { "chat", "responses", "messages" }),
  supports = validate.list(validate.one_of(abilities.ALL)),
  gateway = validate.boolean,
  needs_model = validate.boolean,
  options = validate.table,
  prepare = validate.callback,
  work = validate.callback,
  abort = validate.callback,
  reply = validate.callback,
}
for name, rule in pairs(OF_PROGRAM) do
  AGENT[name] = rule
end

local ACCESS = {
  env = validate.list(validate.name),
  home = validate.list(validate.name),
  workspace = validate.name,
  network = validate.boolean,
}

local INSTALL = {
  from = validate.name,
  dockerfile = validate.name,
  context = validate.any_of(
    "a tree, a folder's path, or a table of paths",
    validate.table,
    validate.name
  ),
  args = validate.table,
  folder = validate.rule("a folder such as /opt/agent", function(path)
    return validate.text(path) and path:find("^/[%w._/-]*%w/?$") and validate.absolute_path(path)
  end),
  check = validate.list(validate.text),
}

---@param install sbx.Install
---@return sbx.Recipe
function declaration.recipe_of(install)
  return {
    from = install.from,
    dockerfile = install.dockerfile,
    context = install.context,
    args = install.args,
  }
end

---@param given table
---@return sbx.Install
local function check_install(given)
  local install = validate.fields(given, INSTALL, "sbx.agent: install")
  validate.value(install.folder, INSTALL.folder, "sbx.agent: install: folder")
  recipes.check(declaration.recipe_of(install), "sbx.agent: install")
  return install
end

---Declares an agent, for its file to return.
---@param given sbx.AgentDeclaration
---@return sbx.Agent
function declaration.new(given)
  local agent = validate.fields(given, AGENT, "sbx.agent")
  validate.value(agent.name, AGENT.name, "sbx.agent: name")
  if agent.command and agent.work or not (agent.command or agent.work or agent.reply) then
    errors.misuse "sbx.agent: give either command or work"
  elseif agent.apis and not agent.apis[1] then
    errors.misuse "sbx.agent: apis must name at least one"
  end
  for name in pairs(not agent.command and OF_PROGRAM or {}) do
    if agent[name] then
      errors.misuse("sbx.agent: %s goes with command, not with work", name)
    end
  end
  agent.install = agent.install and check_install(agent.install)
  agent.access = validate.fields(agent.access, ACCESS, "sbx.agent: access")
  agent.options = suites.check_options(agent.options or {}, "sbx.agent")
  if agent.command then
    agent.work, agent.abort = program.worker(agent), agent.abort or program.abort
  end
  if agent.needs_model == nil then
    agent.needs_model = agent.install ~= nil
  end
  agent.uses_model, agent.gateway = true, agent.gateway ~= false
  return setmetatable(agent, Agent)
end

---@param value any
---@return boolean
function declaration.is(value)
  return getmetatable(value) == Agent
end

return declaration
