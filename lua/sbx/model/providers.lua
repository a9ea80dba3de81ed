-- All that is particular to a provider, as data. How they word their errors is in faults.lua.
local text = require "sbx.util.text"

local providers = {}

---@alias sbx.Api "chat"|"responses"|"messages"

---@class sbx.ModelProvider
---@field name? string nil for a server that is not recognised
---@field hosts? string[] its domains
---@field key_variable? string where people usually keep its key
---@field key_header? string which takes the key, in place of a bearer token
---@field api? sbx.Api the best that it serves; chat by default
---@field likely_api? sbx.Api one to try first, where a proxy may or may not serve it
---@field max_tokens_field? string the only name that its chat route takes
---@field refused_fields? string[] on its chat route
---@field returned_fields? string[] of a message with calls, which an agent may not drop
---@field caches_on_request? table<sbx.Api, true> where a top-level cache_control turns caching on
---@field has_no_reasoning? boolean it refuses a request for encrypted reasoning
---@field needs_reply_after_results? boolean a user's message may not follow a tool's
---@field reports_cost? boolean in dollars, as usage.cost
---@field window_mend? string it silently drops what does not fit, and this gives it more room
---@field is_local? boolean it has no domain, and is recognised by its answers
---@field exceptions? sbx.ModelProvider[] whose fields hold only where their patterns match
---@field model? string an exception's pattern for the model's id
---@field path? string likewise for the URL

local BEFORE_REASONING = { model = "gpt%-[34]", api = "chat", has_no_reasoning = true }

---@type table<string, sbx.ModelProvider>
local KNOWN = {
  openai = {
    hosts = { "api.openai.com" },
    key_variable = "OPENAI_API_KEY",
    api = "responses",
    max_tokens_field = "max_completion_tokens",
    exceptions = { BEFORE_REASONING },
  },
  azure = {
    hosts = { "openai.azure.com", "cognitiveservices.azure.com" },
    api = "responses",
    max_tokens_field = "max_completion_tokens",
    exceptions = {
      BEFORE_REASONING,
      { model = "gpt%-[34]", max_tokens_field = "max_tokens" },
      { path = "/deployments/", api = "chat" },
    },
  },
  anthropic = {
    hosts = { "api.anthropic.com" },
    key_variable = "ANTHROPIC_API_KEY",
    key_header = "x-api-key",
    api = "messages",
    caches_on_request = { messages = true },
  },
  openrouter = {
    hosts = { "openrouter.ai" },
    key_variable = "OPENROUTER_API_KEY",
    returned_fields = { "reasoning_details" },
    reports_cost = true,
    exceptions = { { model = "anthropic/", caches_on_request = { chat = true } } },
  },
  gemini = {
    hosts = { "generativelanguage.googleapis.com" },
    key_variable = "GEMINI_API_KEY",
    refused_fields = { "store" },
  },
  deepseek = {
    hosts = { "api.deepseek.com" },
    key_variable = "DEEPSEEK_API_KEY",
    max_tokens_field = "max_tokens",
    returned_fields = { "reasoning_content" },
    exceptions = { { path = "/anthropic", api = "messages" } },
  },
  mistral = {
    hosts = { "mistral.ai" },
    key_variable = "MISTRAL_API_KEY",
    max_tokens_field = "max_tokens",
    refused_fields = { "store", "stream_options" }, -- its streams always end with the usage
    needs_reply_after_results = true,
  },
  ollama = {
    is_local = true,
    max_tokens_field = "max_tokens",
    window_mend = "start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more",
  },
  ["lm-studio"] = {
    is_local = true,
    max_tokens_field = "max_tokens",
    window_mend = "load the model again with a longer context",
  },
  ["llama.cpp"] = { is_local = true },
}

---A proxy hides its provider, so the model's name is all that there is to go by.
---@type sbx.ModelProvider
local UNKNOWN = {
  exceptions = {
    { model = "^gpt%-[5-9]", likely_api = "responses", max_tokens_field = "max_completion_tokens" },
    { model = "^o%d", likely_api = "responses", max_tokens_field = "max_completion_tokens" },
    { model = "claude", likely_api = "messages" },
  },
}

providers.NAMES = text.sorted_keys(KNOWN)

---@param url string
---@return string? name of the provider whose domain it is in
function providers.at(url)
  local host = "." .. (url:lower():match "//([^/?#]*)" or ""):gsub("^.*@", ""):gsub(":%d*$", "")
  for name, provider in pairs(KNOWN) do
    for _, domain in ipairs(provider.hosts or {}) do
      if host:sub(-#domain - 1) == "." .. domain then
        return name
      end
    end
  end
end

---What holds for one model at one URL.
---@param name? string
---@param url string
---@param model string
---@return sbx.ModelProvider
function providers.describe(name, url, model)
  local usual = KNOWN[name] or UNKNOWN
  local described = { name = name } ---@type table<string, any>
  for _, layer in ipairs { usual, table.unpack(usual.exceptions or {}) } do
    if model:find(layer.model or "") and url:find(layer.path or "") then
      for field, value in pairs(layer) do
        described[field] = value
      end
    end
  end
  return described
end

return providers
