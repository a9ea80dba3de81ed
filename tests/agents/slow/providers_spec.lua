-- The real agents, on the strict stand-in for each provider.
local lineup = require "model.providers.lineup"
local runs = require "support.runs"
local support = require "support"
local trials = require "agents.trials"

-- These are in no agent's catalogue.
local NEWER = {
  { provider = "openai", id = "gpt-9", api = "responses" },
  { provider = "anthropic", id = "claude-opus-9", api = "messages" },
}

-- The providers that sign their reasoning, and also cache.
local SIGNS = { anthropic = true, gemini = true, openai = true, openrouter = true }

-- Ollama's own default is too small for any of these agents.
local WINDOW = 200000

-- Haiku 4.5 takes no effort.
local THINKING_BUDGET = '--extra-body={"thinking":{"type":"enabled","budget_tokens":2048}}'

local function assert_solves(agent, entry)
  local script = {
    trials.runs(agent, "pwd", { reasoning = "Look first." }),
    trials.runs(agent, trials.SOLVE, { reasoning = "Now write.", text = "Writing." }),
    trials.finishes(agent),
  }
  local endpoint <close> = lineup.serve(entry, script, WINDOW)
  local flags = {
    "--agent=" .. agent,
    "--model=" .. entry.id,
    "--base-url=" .. endpoint.url,
    "--provider=" .. entry.provider,
    entry.id:find "haiku" and THINKING_BUDGET or "--reasoning-effort=high",
    "--trial-retries=0",
  }
  local run <close> = runs.of(runs.chore(), flags, { env = { OPENAI_API_KEY = lineup.KEY } })
  assert.same({}, lineup.refusals(endpoint))
  trials.assert_outcome("pass", run)
  assert.equal(entry.api, run:json("run.json").model_facts[entry.id].api)
  assert.equal(#script, #endpoint:requests())
  if SIGNS[entry.provider] then
    support.assert_contains(trials.sent(endpoint, #script), "c2lnbmVk")
    assert.is_true(run:result().tokens.cached > 0)
  end
end

for _, agent in ipairs { "pi", "mini-swe-agent", "opencode", "claude-code" } do
  describe(agent, function()
    for _, entries in ipairs { lineup.MODELS, NEWER } do
      for _, entry in ipairs(entries) do
        if agent ~= "claude-code" or entry.api == "messages" then
          it(("solves a task on %s, with %s"):format(entry.provider, entry.id), function()
            assert_solves(agent, entry)
          end)
        end
      end
    end
  end)
end
