-- Settles a run's agent: what it may reach, what identifies it, and whether it can play the suite.
local access = require "sbx.agent.access"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local install = require "sbx.agent.install"
local script = require "sbx.suite.script"
local suites = require "sbx.suite"
local text = require "sbx.util.text"

local agent_settings = {}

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
  local code, inputs = script.hash(agent.script), inputs_of(agent, values)
  for _, version in ipairs(recorded and script.versions_like(agent.script, code) or {}) do
    if core.sha256(version .. inputs) == recorded then
      return recorded --[[@as string]]
    end
  end
  return core.sha256(code .. inputs)
end

---@param config sbx.RunConfig
local function refuse_misfit(config)
  local agent, wanted = config.player, suites.asks_for(config.suite, config.options)
  local fits = { work = agent.work, reply = agent.reply, conversation = not agent.gateway }
  if wanted and not fits[wanted] then
    local problem = "%s asks for %s, which the %s agent cannot give; use --agent bash"
    local what = wanted == "work" and "work in a sandbox" or "a " .. wanted
    errors.usage(problem, config.suite.name, what, agent.name)
  end
end

---@param config sbx.RunConfig
---@param given table
function agent_settings.add(config, given)
  local agent, settings = config.player, config.agent
  local granted = access.resolve(agent.access or {}, given)
  if next(granted) and not agent.gateway then
    errors.usage("the %s agent has no login of its own, and takes no --agent-… flags", agent.name)
  elseif agent.script then
    local recorded = config.resumed and config.resumed.folder.record.agent.hash
    settings.version, settings.hash = agent.version, hash_of(agent, given.player_options, recorded)
    settings.options, settings.access = given.player_options, granted
  end
  refuse_misfit(config)
end

return agent_settings
