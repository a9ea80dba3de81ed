-- A specification with its suite, its agent and its models loaded. It does not change either.
local access = require "sbx.agent.access"
local agents = require "sbx.agent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local install = require "sbx.agent.install"
local models = require "sbx.run.models"
local record = require "sbx.results.record"
local scripts = require "sbx.suite.script"
local suites = require "sbx.suite"
local text = require "sbx.util.text"

local setups = {}

---@class sbx.Setup: sbx.TrialSetup
---@field spec sbx.Spec
---@field references? string what the oracle submits, if not the suite's reference solutions

---What its hash covers beside its own code: its recipe, and the files that its flags name.
---@param agent sbx.Agent
---@param values table
---@return string
local function inputs_of(agent, values)
  local parts = { agent.install and install.recipe(agent).fingerprint }
  for _, name in ipairs(text.sorted_keys(agent.options)) do
    local value = agent.options[name].names_files and values[name] or {}
    local paths = type(value) == "table" and value or { value } ---@type any[]
    for _, path in ipairs(paths) do
      local folder = fs.kind(path) == "folder" and fs.tree(path)
      local content = folder and folder:hash()
        or fs.read(path)
        or errors.usage("%s: there is no file or folder %s", suites.flag_for(name), path)
      parts[#parts + 1] = core.sha256(content)
    end
  end
  return table.concat(parts)
end

---A resumed run keeps its hash if NAME.hashes says that the code of then and of now score alike.
---@param agent sbx.Agent
---@param values table
---@param recorded? string
---@return string
local function hash_of(agent, values, recorded)
  local code, inputs = scripts.hash(agent.script), inputs_of(agent, values)
  for _, version in ipairs(recorded and scripts.versions_like(agent.script, code) or {}) do
    if core.sha256(version .. inputs) == recorded then
      return recorded --[[@as string]]
    end
  end
  return core.sha256(code .. inputs)
end

---@param spec sbx.Spec
---@param agent sbx.Agent
---@param recorded_hash? string
---@return sbx.AgentSettings
local function settings_of(spec, agent, recorded_hash)
  local settings =
    { name = agent.name, tool_mode = spec.tool_mode, command_timeout = spec.command_timeout }
  local granted = access.resolve(agent.access or {}, {
    env = spec.agent_env,
    home = spec.agent_home,
    workspace = spec.agent_workspace,
    network = spec.agent_network,
  })
  if next(granted) and not agent.gateway then
    errors.usage("the %s agent has no login of its own, and takes no --agent-… flags", agent.name)
  elseif agent.script then
    settings.version, settings.hash =
      agent.version, hash_of(agent, spec.agent_options, recorded_hash)
    settings.options, settings.access = spec.agent_options, granted
  end
  return settings
end

---@param spec sbx.Spec
---@param suite sbx.Suite
---@param agent sbx.Agent
local function refuse_misfit(spec, suite, agent)
  local wanted = suites.asks_for(suite, spec.options)
  local fits = { work = agent.work, reply = agent.reply, conversation = not agent.gateway }
  if wanted and not fits[wanted] then
    local problem = "%s asks for %s, which the %s agent cannot give; use --agent bash"
    errors.usage(
      problem,
      suite.name,
      wanted == "work" and "work in a sandbox" or "a " .. wanted,
      agent.name
    )
  end
end

---@param spec sbx.Spec
---@param suite sbx.Suite
---@param agent sbx.Agent
---@param agent_settings sbx.AgentSettings
---@param called sbx.Models
---@return sbx.Setup
local function assemble(spec, suite, agent, agent_settings, called)
  return {
    spec = spec,
    suite = suite,
    script = spec.script,
    options = spec.options,
    limit_origins = spec.limit_origins,
    repairs = spec.repairs,
    references = suites.references(suite, record.without_secrets(spec.options)),
    agent = agent,
    agent_settings = agent_settings,
    models = called,
    warned = {},
  }
end

---@param spec sbx.Spec
---@param suite sbx.Suite
---@param agent sbx.Agent
---@param recorded_hash? string the agent's, in a run that is resumed
---@return sbx.Setup
function setups.new(spec, suite, agent, recorded_hash)
  local settings = settings_of(spec, agent, recorded_hash)
  refuse_misfit(spec, suite, agent)
  return assemble(spec, suite, agent, settings, models.of_run(spec, suite, agent, settings.access))
end

---For grading a run again, which loads no agent and calls no model but the judge.
---@param spec sbx.Spec
---@param suite sbx.Suite
---@param recorded table run.json
---@return sbx.Setup
function setups.for_grading(spec, suite, recorded)
  local called = { names = recorded.models, judge = models.judge(spec, suite, {}) }
  local settings = {
    name = recorded.agent.name,
    tool_mode = spec.tool_mode,
    command_timeout = spec.command_timeout,
  }
  return assemble(spec, suite, agents.find "noop", settings, called)
end

---The agent that these settings name or imply.
---@param given table<string, any>
---@return sbx.Agent
function setups.find_agent(given)
  return agents.find(tostring(given.agent or (given.model or {})[1] and "bash" or "oracle"))
end

return setups
