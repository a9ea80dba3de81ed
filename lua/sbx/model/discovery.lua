-- What is asked of an endpoint before a run: whether it serves a model, on which API, and with
-- what window.
local Endpoint = require "sbx.model.endpoint"
local dialects = require "sbx.model.dialects"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local providers = require "sbx.model.providers"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local get = json.get

local discovery = {}

---One model as a run calls it. The fields from `api` on may be left for discovery to fill in.
---@class sbx.Model
---@field name string in results
---@field id string in requests
---@field endpoint sbx.Endpoint
---@field provider sbx.ModelProvider
---@field sampling table fields set in every request
---@field price? sbx.Price
---@field retries integer
---@field stall_timeout number
---@field configured? table its entry in the config file
---@field api? sbx.Api
---@field context_window? integer
---@field max_output? integer the most tokens that it can put in a reply
---@field has_adaptive_thinking? boolean
---@field takes_effort? boolean
---@field hides_provider? boolean from the agent, since the run began without telling it
---@field is_examined? boolean
---@field uncached? number long requests so far, if none has met a cache

---@class sbx.ModelFacts
---@field api? sbx.Api
---@field provider? string
---@field context_window? integer
---@field server? "ollama"|"llama.cpp"|"lm-studio" the provider, if it is one of these

---What lists of models call it: vLLM's, OpenRouter's, Groq's, Mistral's and Anthropic's.
local WINDOW_FIELDS =
  { "max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens" }

---With one of these in its sampling, a model was set up for chat completions.
local ONLY_IN_CHAT = {
  "frequency_penalty",
  "logit_bias",
  "logprobs",
  "max_completion_tokens",
  "presence_penalty",
  "response_format",
  "seed",
  "stop",
}

local APIS = { "chat", "messages", "responses" }
local LEAST_WINDOW = 8192
local SECONDS_TO_LOAD = 600

local count = validate.integer(1)

---@param response sbx.HttpResponse
---@return boolean
local function is_web_page(response)
  return response.status == 200 and response.body:find("^%s*<") ~= nil
end

---@param response sbx.HttpResponse
---@return boolean
local function is_from_api(response)
  return response.status ~= 404 and response.status ~= 405 and not is_web_page(response)
end

---A busy server is left to the trials' retries, and some models refuse so short a reply.
---@param response sbx.HttpResponse
---@return boolean
local function rules_model_out(response)
  local status = response.status
  if status == 400 then
    return not response.body:find("max_%a*_?tokens")
  end
  return is_web_page(response) or status ~= 200 and status ~= 429 and status < 500
end

---@param model sbx.Model
---@param api sbx.Api
---@return sbx.HttpResponse
local function send_least_request(model, api)
  local dialect = dialects[api]
  local request = { model = model.id } ---@type table<string, any>
  request[dialect.history_field] = { dialect.message("user", "Say OK.") }
  if api == "responses" then
    request.store, request.max_output_tokens = false, 16 -- the least that OpenAI takes
  else
    request.max_tokens = 1
  end
  return model.endpoint:find(dialect.route, is_from_api, request)
end

---The APIs that the model may be called on, the best first.
---@param model sbx.Model
---@param entry? table in the endpoint's list
---@param spoken? sbx.Api[] by the agent
---@return sbx.Api[]
---@return sbx.Api? guess one of them that the endpoint may well not serve
local function candidates_for(model, entry, spoken)
  if model.api then
    return { model.api }
  end
  local is_anthropics = get("string", entry, "type") == "model"
    and not get("string", entry, "object")
  local guess = model.provider.likely_api or is_anthropics and "messages" or nil
  local best = model.provider.api or guess or "chat"
  for _, field in ipairs(ONLY_IN_CHAT) do
    best = model.sampling[field] ~= nil and "chat" or best
  end
  local candidates, is_spoken = {}, validate.one_of(spoken or APIS)
  for position, api in ipairs { best, table.unpack(APIS) } do
    if is_spoken(api) and (position == 1 or api ~= best) then
      table.insert(candidates, api)
    end
  end
  if model.provider.name then
    return { candidates[1] }
  end
  return candidates, candidates[2] and guess
end

---@param model sbx.Model
---@param listed? table<string, table>
---@param response sbx.HttpResponse
---@return string
local function hint_for(model, listed, response)
  if Endpoint.KEY_REFUSED[response.status] then
    return ""
  elseif listed and not listed[model.id] then
    return "; it lists " .. text.line(table.concat(text.sorted_keys(listed), ", "), 400)
  end
  return "; check --model and --base-url"
end

---Servers take names that they do not list, such as aliases, so the smallest request decides.
---@param model sbx.Model
---@param listed? table<string, table>
---@param entry? table
---@param spoken? sbx.Api[]
---@return sbx.Api
local function choose_api(model, listed, entry, spoken)
  local endpoint, candidates, guess = model.endpoint, candidates_for(model, entry, spoken)
  local refusal
  for position, api in ipairs(candidates) do
    if entry and api ~= guess then
      return api
    end
    local response = send_least_request(model, api)
    local is_usual = position == (guess == candidates[1] and 2 or 1)
    if not rules_model_out(response) and (is_usual or response.status < 500) then
      if listed and not entry then
        local hint = hint_for(model, listed, response)
        log.line("Warning: %s does not list the model '%s'%s", endpoint:address(), model.id, hint)
      end
      return api
    elseif is_usual or not refusal or is_from_api(response) and not is_from_api(refusal) then
      refusal = response
    end
  end
  if is_web_page(refusal) then
    errors.usage("%s answers with a web page, not as an API; check --base-url", endpoint:address())
  end
  local cause = endpoint:describe_refusal(refusal.status, refusal.body)
  return errors.usage(
    "cannot use the model '%s': %s%s",
    model.id,
    cause,
    hint_for(model, listed, refusal)
  )
end

---@param endpoint sbx.Endpoint
---@param id string
---@return integer?
local function window_loaded_by_ollama(endpoint, id)
  for _, loaded in ipairs(get("table", endpoint:ask_server "/api/ps", "models") or {}) do
    local name = get("string", loaded, "name")
    if name == id or name == id .. ":latest" then
      return (count(loaded.context_length))
    end
  end
end

---Each gives false unless the endpoint is that server, and else the window if it is known. These
---servers have the size that a model was loaded with, whatever it was trained for.
---@type table<string, fun(endpoint: sbx.Endpoint, id: string): (integer|false)?>
local WINDOW_AT = {}

WINDOW_AT["llama.cpp"] = function(endpoint)
  local slot = get("table", endpoint:ask_server "/props", "default_generation_settings")
  return slot ~= nil and count(slot.n_ctx)
end

WINDOW_AT["lm-studio"] = function(endpoint, id)
  local is_lm_studio, window = false, nil
  for _, model in ipairs(get("table", endpoint:ask_server "/api/v1/models", "models") or {}) do
    local instances = get("table", model, "loaded_instances")
    is_lm_studio = is_lm_studio or instances ~= nil
    for _, instance in ipairs(instances or {}) do
      if get("string", instance, "id") == id or not window and model.key == id then
        window = count(get("number", instance, "config", "context_length"))
      end
    end
  end
  return is_lm_studio and window
end

function WINDOW_AT.ollama(endpoint, id)
  if not get("string", endpoint:ask_server "/api/version", "version") then
    return false
  end
  local window = window_loaded_by_ollama(endpoint, id)
  if not window then
    -- With no prompt, this only loads the model. Until then Ollama has not chosen a window.
    endpoint:ask_server("/api/generate", { model = id }, SECONDS_TO_LOAD)
    window = window_loaded_by_ollama(endpoint, id)
  end
  local shown = not window and endpoint:ask_server("/api/show", { model = id })
  return window or count((get("string", shown, "parameters") or ""):match("num_ctx%s+(%d+)"))
end

---Also recognises a server that has no domain to be known by.
---@param model sbx.Model
---@param entry? table
---@return integer?
local function find_window(model, entry)
  for _, field in ipairs(model.provider.is_local and {} or WINDOW_FIELDS) do
    local listed = count(get("number", entry, field))
    if listed then
      return listed
    end
  end
  for _, server in ipairs(text.sorted_keys(WINDOW_AT)) do
    local window = (model.provider.name or server) == server
      and WINDOW_AT[server](model.endpoint, model.id)
    if window ~= false then
      model.provider = providers.describe(server, model.endpoint.url, model.id)
      return window
    end
  end
end

---@param model sbx.Model
---@param found? integer
local function refuse_tiny_window(model, found)
  local mend, given = model.provider.window_mend, model.context_window
  if mend and found and found < (given or LEAST_WINDOW) then
    local problem = "%s has loaded '%s' with a context window of %d tokens, and would silently drop"
      .. " the task from a longer conversation; %s, or accept that with --context-window %d"
    errors.usage(problem, model.provider.name, model.id, found, mend, found)
  end
end

---Fills in what the user has left open. Raises a usage error for a wrong URL, key or model.
---@param model sbx.Model
---@param spoken? sbx.Api[] by the agent; any by default
function discovery.examine(model, spoken)
  local listed, id = model.endpoint:list_models(), model.id
  local entry = listed and (listed[id] or listed[id .. ":latest"] or listed["models/" .. id])
  model.api, model.is_examined = choose_api(model, listed, entry, spoken), true
  local window = find_window(model, entry)
  refuse_tiny_window(model, window)
  model.context_window = model.context_window or window
  model.max_output = get("number", entry, "max_input_tokens")
    and count(get("number", entry, "max_tokens"))
  model.has_adaptive_thinking =
    get("boolean", entry, "capabilities", "thinking", "types", "adaptive", "supported")
  model.takes_effort = get("boolean", entry, "capabilities", "effort", "supported")
end

---@param model sbx.Model
---@return sbx.ModelFacts
function discovery.facts(model)
  local provider = model.provider
  return {
    api = model.api,
    provider = (provider.is_local or not model.hides_provider) and provider.name or nil,
    context_window = model.context_window,
    server = provider.is_local and provider.name or nil,
  }
end

---@param model sbx.Model which has been examined
---@return string
function discovery.describe(model)
  local provider = model.provider.name and (" (%s)"):format(model.provider.name) or ""
  return ("%s on the %s API of %s%s"):format(
    model.name,
    model.api,
    model.endpoint:address(),
    provider
  )
end

return discovery
