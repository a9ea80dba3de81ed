-- The models of a run: what is checked and chosen before it starts.
local check = require "sbx.check"
local differences = require "sbx.run.differences"
local discovery = require "sbx.model.discovery"
local errors = require "sbx.errors"
local json = require "sbx.json"
local log = require "sbx.log"

local models = {}

---A run goes on with the API that it began with. The first release knew only chat, and had no
---`model_settings`.
---@param model sbx.Model
---@param folder sbx.RunFolder
---@param spoken? sbx.Api[]
local function keep_api(model, folder, spoken)
  local was = json.get("string", folder.record, "model_facts", model.name, "api")
    or not folder.record.model_settings
      and (spoken and not check.one_of(spoken) "chat" and spoken[1] or "chat")
  if was and model.api and model.api ~= was then
    local what = ("the API of %s"):format(model.name)
    differences.refuse(folder.path, { differences.change(what, was, model.api) })
  end
  model.hides_provider =
    not json.get("string", folder.record, "model_facts", model.name, "provider")
  model.api = check.one_of { "chat", "responses", "messages" }(was) or model.api
end

---@param config sbx.RunConfig
---@param model sbx.Model
local function examine(config, model)
  local agent = config.player
  if config.resumed then
    keep_api(model, config.resumed.folder, agent.apis)
  end
  if model.api and agent.apis and not check.one_of(agent.apis)(model.api) then
    local spoken = table.concat(agent.apis, " and ")
    errors.usage("the %s agent speaks only %s, and not %s", agent.name, spoken, model.api)
  end
  discovery.examine(model, agent.apis)
  log.line("Calling %s.", discovery.describe(model))
end

---@param config sbx.RunConfig
function models.prepare_judge(config)
  if config.judge then
    discovery.examine(config.judge)
    log.line("Judging with %s.", discovery.describe(config.judge))
  end
end

---Raises a usage error for an endpoint, a model or an agent that no trial could use.
---@param config sbx.RunConfig
function models.prepare(config)
  for position = 1, math.max(#config.models, 1) do
    local name = config.models[position]
    local model = config.served and config.served[name]
    if model then
      examine(config, model)
    end
    if config.player.prepare then
      local setting = model and discovery.facts(model) or {} ---@type table
      setting.options, setting.model = config.agent.options, model and model.id or name
      setting.has_gateway = model ~= nil
      config.player.prepare(setting)
    end
  end
  models.prepare_judge(config)
end

return models
