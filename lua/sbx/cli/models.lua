-- Settles a run's models and its judge, from the flags and from `models` in the config file.
local Endpoint = require "sbx.model.endpoint"
local config_file = require "sbx.cli.config_file"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local providers = require "sbx.model.providers"
local validate = require "sbx.util.validate"

local models = {}

local USUAL_KEY = "OPENAI_API_KEY"

---Given twice, such a flag looks as if each belonged to the --model before it.
local OF_EVERY_MODEL = {
  "--api",
  "--api-key-env",
  "--base-url",
  "--context-window",
  "--extra-body",
  "--max-tokens",
  "--provider",
  "--reasoning-effort",
  "--temperature",
  "--top-p",
}

---@param flags sbx.FlagSet of a run with several models
---@param suite sbx.Suite
function models.refuse_flags_for_each(flags, suite)
  for _, name in ipairs(OF_EVERY_MODEL) do
    local is_the_suites = suite.options[name:sub(3):gsub("-", "_")]
    for _, value in ipairs(not is_the_suites and flags[name] or {}) do
      if value ~= flags[name][1] then
        local mend = "give each model its own under `models` in " .. config_file.NAME
        errors.usage("%s is given more than once, but it applies to every model; %s", name, mend)
      end
    end
  end
end

---@param variable? string
---@return boolean
local function is_set(variable)
  return validate.name(variable and os.getenv(variable)) ~= nil
end

---Flags describe the one endpoint that models share. A model with a URL of its own takes none of
---them, so that no key goes where it was not meant to.
---@param entry sbx.ModelEntry
---@param given table
---@return sbx.EndpointSettings
local function endpoint_settings(entry, given)
  local flags = entry.base_url and { header = {} } or given
  local url = entry.base_url or flags.base_url or validate.name(os.getenv "OPENAI_BASE_URL")
  if not url then
    errors.usage "a model needs its endpoint: give --base-url, or set OPENAI_BASE_URL"
  end
  local provider = flags.provider or entry.provider or providers.at(url)
  -- A proxy is not handed the key of the provider behind it.
  local usual_key = providers.describe(providers.at(url), url, "").key_variable
  local key = flags.api_key_env or entry.api_key_env
  if key and key ~= USUAL_KEY and key ~= usual_key and not is_set(key) then
    local source = flags.api_key_env and "--api-key-env" or config_file.NAME .. ": api_key_env"
    errors.usage("%s takes the name of a variable that is set, and this one is not", source)
  elseif not key and not entry.base_url and not is_set(usual_key) then
    key = (is_set(USUAL_KEY) or not usual_key) and USUAL_KEY or nil
  end
  local headers = {}
  for name, variable in pairs(entry.headers or {}) do
    headers[name:lower()] = variable
  end
  for _, header in ipairs(flags.header) do
    headers[header.name:lower()] = header.variable
  end
  return { base_url = url, api_key_env = key or usual_key, headers = headers, provider = provider }
end

---Models at one endpoint share its list and its back-off.
---@param given table
---@param entry? sbx.ModelEntry
---@return sbx.Endpoint
function models.endpoint(given, entry)
  local settings = endpoint_settings(entry or {}, given)
  local key = json.encode(settings)
  given.endpoints = given.endpoints or {}
  given.endpoints[key] = given.endpoints[key] or Endpoint.new(settings)
  return given.endpoints[key]
end

---@param given table
---@param name string "" for the price that names no model
---@return table? price
local function flagged_price(given, name)
  local found
  for _, price in ipairs(given.price or {}) do
    found = (price.model or "") == name and price or found
  end
  return found
end

---@param price? { input: number, output: number, cached?: number, cache_write?: number }
---@return sbx.Price?
local function complete(price)
  return price
    and {
      input = price.input,
      output = price.output,
      cached = price.cached or price.input,
      cache_write = price.cache_write or price.input,
    }
end

---A model as its entry describes it, without the flags that are for the models under test.
---@param name string
---@param entries table<string, sbx.ModelEntry>
---@param given table
---@return sbx.Model
function models.named(name, entries, given)
  local entry, sampling = entries[name] or {}, {}
  local endpoint, id = models.endpoint(given, entry), entry.id or name
  for field, value in pairs(entry.sampling or {}) do
    sampling[field] = value
  end
  return {
    name = name,
    id = id,
    endpoint = endpoint,
    provider = providers.describe(endpoint.settings.provider, endpoint.url, id),
    api = entry.api ~= "auto" and entry.api or nil,
    sampling = sampling,
    price = complete(flagged_price(given, name) or entry.price),
    context_window = entry.context_window,
    retries = given.retries,
    stall_timeout = given.stall_timeout,
    configured = entries[name],
  }
end

---@param given table
---@return table
local function flagged_sampling(given)
  local sampling = {
    temperature = given.temperature,
    top_p = given.top_p,
    max_tokens = given.max_tokens,
    reasoning_effort = given.reasoning_effort,
  }
  for field, value in pairs(given.extra_body or {}) do
    sampling[field] = value
  end
  return sampling
end

---@param name string
---@param config sbx.RunConfig
---@param given table
---@return sbx.Model
local function under_test(name, config, given)
  local model = models.named(name, config.model_entries, given)
  for field, value in pairs(config.sampling) do
    model.sampling[field] = value
  end
  model.api = given.api ~= "auto" and given.api or model.api
  model.context_window = given.context_window or model.context_window
  model.price = model.price or complete(flagged_price(given, ""))
  if given.max_trial_cost and not model.price and not model.provider.reports_cost then
    errors.usage("--max-trial-cost needs a --price for the model '%s'", name)
  end
  local near = not model.configured and validate.nearest(name, config.model_entries)
  if near and near:lower():gsub("%p", "") == name:lower():gsub("%p", "") then
    log.line("Warning: %s has settings for '%s', and not for '%s'.", config_file.NAME, near, name)
  end
  return model
end

---@param config sbx.RunConfig
---@param given table
function models.add_judge(config, given)
  local suite = config.suite
  local name = given.judge_model or json.get("string", suite.judge)
  if given.judge_model and not suite.judge then
    errors.usage("%s asks no judge, so it takes no --judge-model", suite.name)
  elseif suite.judge and not name then
    errors.usage("%s has its work graded by a model; name one with --judge-model", suite.name)
  end
  config.judge = name and models.named(name, config.model_entries, given) or nil
end

---Every model that the run calls.
---@param config sbx.RunConfig
---@return sbx.Model[]
function models.all(config)
  local all = {}
  for position, name in ipairs(config.served and config.models or {}) do
    all[position] = config.served[name]
  end
  all[#all + 1] = config.judge
  return all
end

---@param config sbx.RunConfig
---@param given table
local function refuse_unused_flags(config, given)
  local all, is_called = models.all(config), {}
  for _, model in ipairs(all) do
    is_called[model.name] = true
    if not (model.configured or {}).base_url then
      config.endpoint = config.endpoint or model.endpoint
    end
  end
  if all[1] and given.base_url and not config.endpoint then
    errors.usage("--base-url would go unused: %s gives each model its own", config_file.NAME)
  end
  for _, price in ipairs(config.served and given.price or {}) do
    if price.model and not is_called[price.model] then
      errors.usage("--price names '%s', which no --model does", price.model)
    end
  end
end

---@param config sbx.RunConfig with its agent settled
---@param given table
function models.add(config, given)
  local agent, seen = config.player, {}
  local signs_in = (config.agent.access or {}).network and not given.base_url
  config.models = agent.uses_model and given.model or {}
  for _, name in ipairs(config.models) do
    if seen[name] then
      errors.usage("--model %s is given twice; --attempts repeats trials", name)
    end
    seen[name] = true
    signs_in = signs_in and not (config.model_entries[name] or {}).base_url
  end
  if #config.models < #given.model then
    log.line("Warning: the %s agent uses no model, so --model is ignored.", agent.name)
  elseif agent.needs_model and #given.model == 0 and not signs_in then
    errors.usage("the %s agent needs a model: give --model and --base-url", agent.name)
  end

  if #config.models > 0 and not signs_in then
    config.served, config.sampling = {}, flagged_sampling(given)
    config.budgets = {
      steps = given.max_steps,
      tokens = given.max_trial_tokens,
      cost = given.max_trial_cost,
      repeats = given.max_repeats,
    }
    for _, name in ipairs(config.models) do
      config.served[name] = under_test(name, config, given)
    end
  end
  models.add_judge(config, given)
  refuse_unused_flags(config, given)
end

return models
