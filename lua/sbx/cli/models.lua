-- Settles who plays in a run: the agent, the models and their endpoint.
local Endpoint = require "sbx.model.endpoint"
local access = require "sbx.agents.access"
local check = require "sbx.check"
local core = require "sbx.core"
local errors = require "sbx.errors"
local fs = require "sbx.fs"
local install = require "sbx.agents.install"
local log = require "sbx.log"
local script = require "sbx.script"
local suites = require "sbx.suite"
local text = require "sbx.text"

local models = {}

---@param given table
---@return table<string, sbx.Price>?
local function prices_of(given)
  local by_name, prices = {}, {}
  for _, price in ipairs(given.price) do
    local input, output, cached, cache_write = table.unpack(price.rates)
    by_name[price.model or ""] = {
      input = input,
      output = output,
      cached = cached or input,
      cache_write = cache_write or input,
    }
  end
  for _, model in ipairs(given.model) do
    prices[model] = by_name[model] or by_name[""]
    if given.max_trial_cost and not prices[model] then
      errors.usage("--max-trial-cost needs a --price for the model '%s'", model)
    end
  end
  for name in pairs(by_name) do
    if name ~= "" and not prices[name] then
      errors.usage("--price names '%s', which no --model does", name)
    end
  end
  return next(prices) and prices
end

---@param given table
---@return sbx.Endpoint
function models.endpoint(given)
  local url = given.base_url or check.name(os.getenv("OPENAI_BASE_URL"))
  if not url then
    errors.usage("a model needs its endpoint: give --base-url, or set OPENAI_BASE_URL")
  elseif given.api_key_env ~= "OPENAI_API_KEY" and not check.name(os.getenv(given.api_key_env)) then
    errors.usage("--api-key-env takes the name of a variable that is set, and this one is not")
  end
  return Endpoint.new(url, given.api_key_env)
end

---@param given table
---@return sbx.ModelSettings
local function model_settings(given)
  local sampling = {
    temperature = given.temperature,
    top_p = given.top_p,
    max_tokens = given.max_tokens,
    reasoning_effort = given.reasoning_effort,
  }
  for field, value in pairs(given.extra_body or {}) do
    sampling[field] = value
  end
  return {
    endpoint = models.endpoint(given),
    sampling = sampling,
    retries = given.retries,
    max_steps = given.max_steps,
    max_trial_tokens = given.max_trial_tokens,
    max_trial_cost = given.max_trial_cost,
    stall_timeout = given.stall_timeout,
    prices = prices_of(given),
    context_window = given.context_window,
  }
end

---Covers its file and the folder beside that, its recipe, and the files that its flags name.
---@param agent sbx.Agent
---@param values table
---@return string
local function hash_of(agent, values)
  local parts = { script.hash(agent.script), agent.install and install.recipe(agent).fingerprint }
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
  return core.sha256(table.concat(parts))
end

---@param config sbx.RunConfig
---@param given table
local function describe_agent(config, given)
  local agent, settings = config.player, config.agent
  local granted = access.resolve(agent.access or {}, given)
  if agent.is_declared then
    settings.version, settings.hash = agent.version, hash_of(agent, given.player_options)
    settings.options, settings.access = given.player_options, granted
  elseif next(granted) then
    errors.usage("the %s agent has no login of its own, and takes no --agent-… flags", agent.name)
  end
end

---Fills in the agent's settings, and the models and their endpoint if it uses any.
---@param config sbx.RunConfig
---@param given table
function models.add(config, given)
  describe_agent(config, given)
  local agent = config.player
  local signs_in = (config.agent.access or {}).network and not given.base_url
  config.models = agent.uses_model and given.model or {}
  if #config.models < #given.model then
    log.line("Warning: the %s agent uses no model, so --model is ignored.", agent.name)
  elseif agent.uses_model and #given.model == 0 and not signs_in then
    errors.usage("the %s agent needs a model: give --model and --base-url", agent.name)
  end
  local seen = {}
  for _, model in ipairs(config.models) do
    if seen[model] then
      errors.usage("--model %s is given twice; --attempts repeats trials", model)
    end
    seen[model] = true
  end
  config.model = #config.models > 0 and not signs_in and model_settings(given) or nil
end

return models
