-- What an endpoint will tell of a model and of itself.
local check = require "sbx.check"
local json = require "sbx.json"

local get = json.get

local discovery = {}

---@class sbx.ModelFacts
---@field context_window? integer
---@field server? "ollama"|"llama.cpp"

---What lists of models call it: vLLM's, OpenRouter's, Groq's, Mistral's and Anthropic's.
local WINDOW_FIELDS =
  { "max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens" }

local window = check.integer(1)

---Ollama cuts a prompt to the size that the model was loaded with, whatever it was trained for.
---@param endpoint sbx.Endpoint
---@param model string
---@return integer?
local function window_of_ollama(endpoint, model)
  for _, loaded in ipairs(get("table", endpoint:ask_server "/api/ps", "models") or {}) do
    local name = get("string", loaded, "name")
    if (name == model or name == model .. ":latest") and window(loaded.context_length) then
      return loaded.context_length
    end
  end
  local parameters =
    get("string", endpoint:ask_server("/api/show", { model = model }), "parameters")
  return (window((parameters or ""):match("num_ctx%s+(%d+)")))
end

---@param endpoint sbx.Endpoint
---@param model string
---@return sbx.ModelFacts
local function facts_of(endpoint, model)
  for _, field in ipairs(WINDOW_FIELDS) do
    local listed = window(get("number", endpoint.entries[model], field))
    if listed then
      return { context_window = listed }
    end
  end
  local slot = get("table", endpoint:ask_server "/props", "default_generation_settings")
  if slot then
    return { server = "llama.cpp", context_window = window(slot.n_ctx) }
  elseif get("string", endpoint:ask_server "/api/version", "version") then
    return { server = "ollama", context_window = window_of_ollama(endpoint, model) }
  end
  return {}
end

---@param settings sbx.ModelSettings whose endpoint has been checked
---@param models string[]
---@return table<string, sbx.ModelFacts>
function discovery.ask(settings, models)
  local facts = {}
  for _, model in ipairs(models) do
    facts[model] = facts_of(settings.endpoint, model)
    facts[model].context_window = settings.context_window or facts[model].context_window
  end
  return facts
end

return discovery
