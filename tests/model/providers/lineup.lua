-- The providers that have a stand-in, as a user would name them, and runs that meet them all.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"

local lineup = {}

lineup.KEY = "the-key"

-- `api` is the one that sbx-lua should choose.
lineup.MODELS = {
  { provider = "openai", id = "gpt-5.6-terra", api = "responses" },
  {
    provider = "anthropic",
    id = "claude-opus-5",
    api = "messages",
  },
  {
    provider = "anthropic",
    id = "claude-haiku-4-5",
    api = "messages",
  },
  {
    provider = "gemini",
    id = "gemini-3-pro-preview",
    api = "chat",
    prefix = "/v1beta/openai",
  },
  { provider = "deepseek", id = "deepseek-v4-pro", api = "chat" },
  {
    provider = "openrouter",
    id = "anthropic/claude-opus-5",
    api = "chat",
    prefix = "/api/v1",
  },
  { provider = "mistral", id = "mistral-small-latest", api = "chat" },
  { provider = "ollama", id = "qwen3", api = "chat" },
}

function lineup.serve(entry, script, window)
  return model.serve(
    { [entry.id] = script },
    { provider = entry.provider, prefix = entry.prefix, key = lineup.KEY, window = window }
  )
end

function lineup.bash(command)
  return { name = "bash", arguments = sbx.json.encode { command = command } }
end

-- The reasons for which a stand-in has refused requests to its model.
function lineup.refusals(endpoint)
  local refusals = {}
  for _, request in ipairs(endpoint:requests()) do
    table.insert(refusals, request.refused)
  end
  return refusals
end

-- Runs a suite once, with each model behind a stand-in of its own. Gives the `outcome`, `requests`
-- and `refusals` of each, by its id.
function lineup.play(suite, script, flags, window)
  local endpoints <close> = setmetatable({}, {
    __close = function(started)
      for _, endpoint in pairs(started) do
        local _ <close> = endpoint
      end
    end,
  })
  local entries, arguments = {}, { "--jobs=4", table.unpack(flags) }
  for _, entry in ipairs(lineup.MODELS) do
    endpoints[entry.id] = lineup.serve(entry, script, window)
    local fields = '[%q] = { base_url = %q, provider = %q, api_key_env = "THE_KEY" },'
    table.insert(entries, fields:format(entry.id, endpoints[entry.id].url, entry.provider))
    table.insert(arguments, "--model=" .. entry.id)
  end
  local config = ("return { models = { %s } }"):format(table.concat(entries, "\n"))
  local run <close> = runs.of(suite, arguments, {
    files = { ["sbx.config.lua"] = config },
    env = { THE_KEY = lineup.KEY },
  })
  local outcomes, played = run:outcomes "model", {}
  for id, endpoint in pairs(endpoints) do
    played[id] = {
      outcome = outcomes[id],
      requests = endpoint:requests(),
      refusals = lineup.refusals(endpoint),
    }
  end
  return played, run.stderr
end

return lineup
