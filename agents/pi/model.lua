-- The trial's model as an entry of Pi's models.json. Pi chooses its workarounds by the provider's
-- name and URL, and sees only the gateway's URL, so it is given the name.
local sbx = require "sbx"

local model = {}

local CATALOGUE = "/opt/sbx-agent/pi/node_modules/@earendil-works/pi-ai/dist/providers/data/%s.json"

-- Pi's own defaults, in tokens.
model.WINDOW, model.REPLY = 128000, 16384

local APIS = {
  chat = "openai-completions",
  responses = "openai-responses",
  messages = "anthropic-messages",
}

-- Its clients of these add the /v1 themselves.
local TAKES_ORIGIN = { ["anthropic-messages"] = true, ["mistral-conversations"] = true }

---@class pi.Provider
---@field name string Pi's
---@field default string the model whose settings Pi gives to one that is not in its catalogue
---@field api? string where Pi has a client for this provider alone

local OPENAI = { name = "openai", default = "gpt-5.5" }

---The providers that Pi has a catalogue of, by the API that the catalogue is for.
---@type table<string, table<string, pi.Provider>>
local PROVIDERS = {
  chat = {
    deepseek = { name = "deepseek", default = "deepseek-v4-pro" },
    mistral = {
      name = "mistral",
      default = "devstral-medium-latest",
      api = "mistral-conversations",
    },
    openrouter = { name = "openrouter", default = "moonshotai/kimi-k2.6" },
  },
  responses = { azure = OPENAI, openai = OPENAI },
  messages = { anthropic = { name = "anthropic", default = "claude-opus-4-8" } },
}

local OLLAMA = {
  maxTokensField = "max_tokens",
  supportsDeveloperRole = false,
  supportsReasoningEffort = false,
  supportsStore = false,
}

---@param setting sbx.AgentSetting
---@return pi.Provider?
function model.provider(setting)
  return PROVIDERS[setting.api][setting.provider]
end

---@param turn sbx.Turn
---@param box sbx.Sandbox
---@param provider pi.Provider
---@return table
local function from_catalogue(turn, box, provider)
  local catalogue = assert(sbx.json.decode(assert(box:read(CATALOGUE:format(provider.name)))))
  local entries = catalogue[provider.api or APIS[turn.api]]
  if entries[turn.model] then
    return entries[turn.model]
  end
  local entry = entries[provider.default]
  entry.name, entry.contextWindow, entry.maxTokens = nil, nil, nil
  return entry
end

---@param turn sbx.Turn
---@return table
local function generic(turn)
  local entry = { api = APIS[turn.api] }
  if turn.api == "responses" then
    -- Pi asks for this only of a model that it knows to reason.
    entry.samplingParams = { include = { "reasoning.encrypted_content" } }
  elseif turn.api == "chat" and turn.provider == "ollama" then
    entry.compat = OLLAMA
  end
  return entry
end

---@param turn sbx.Turn
---@param box sbx.Sandbox
---@return string provider
---@return table entry
function model.describe(turn, box)
  local provider = model.provider(turn)
  local entry = provider and from_catalogue(turn, box, provider) or generic(turn)
  entry.id = turn.model
  entry.baseUrl = TAKES_ORIGIN[entry.api] and turn.gateway.origin or turn.gateway.url
  entry.contextWindow = turn.context_window or entry.contextWindow or model.WINDOW
  entry.maxTokens = turn.max_tokens or entry.maxTokens or model.REPLY
  return provider and provider.name or "sbx", entry
end

return model
