-- The README's first command, on the strict stand-in for each provider.
local lineup = require "model.providers.lineup"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local json, bash = sbx.json, lineup.bash

local SUITE = support.ROOT .. "/suites/aider-polyglot.lua"
local DATA = support.ROOT .. "/tests/suites/fixtures/polyglot"
local SOLVE = [[echo 'def shout(words): return words and words.upper() + "!"' > shout.py]]
local MAX_TOKENS = 20000
local USAGE = {
  prompt_tokens = 1000,
  completion_tokens = 50,
  completion_tokens_details = { reasoning_tokens = 30 },
}
local SCRIPT = {
  model.replies { reasoning = "Look first.", calls = { bash "ls", bash "pwd" }, usage = USAGE },
  model.replies { text = "Now the code.", calls = { bash(SOLVE) }, usage = USAGE },
  model.replies { reasoning = "Check it.", calls = { bash "cat shout.py" }, usage = USAGE },
  model.replies { reasoning = "That will do.", text = "Done.", usage = USAGE },
}

-- Where each provider reads the limit, and how many signatures it has given by the last request.
local EXPECTED = {
  openai = { limit = "max_output_tokens", signatures = 3, caches = true },
  anthropic = { limit = "max_tokens", signatures = 2, caches = true },
  gemini = { limit = "max_tokens", signatures = 3, caches = true },
  deepseek = { limit = "max_tokens", signatures = 0, caches = true },
  openrouter = { limit = "max_tokens", signatures = 2, caches = true },
  mistral = { limit = "max_tokens", signatures = 0 },
  ollama = { limit = "max_tokens", signatures = 0 },
}

local function main_job(entry, endpoint)
  local flags = {
    "--data=" .. DATA,
    "--task=python/shout",
    "--model=" .. entry.id,
    "--base-url=" .. endpoint.url,
    "--max-tokens=" .. MAX_TOKENS,
    "--reasoning-effort=high",
  }
  local env = {}
  if entry.provider ~= "ollama" then
    table.insert(flags, "--provider=" .. entry.provider)
    env.OPENAI_API_KEY = lineup.KEY
  end
  return runs.of_script(SUITE, flags, { env = env })
end

local function asks_for_effort(body)
  local effort = body.reasoning_effort or (body.reasoning or body.output_config or {}).effort
  return effort == "high" or (body.thinking or {}).budget_tokens ~= nil
end

-- What the stand-in counted, over all requests.
local function bill(requests)
  local total = { input = 0, cached = 0, output = 0, cost = 0 }
  for _, request in ipairs(requests) do
    local usage = request.usage
    total.input = total.input + usage.prompt_tokens
    total.cached = total.cached + ((usage.prompt_tokens_details or {}).cached_tokens or 0)
    total.output = total.output + usage.completion_tokens
    total.cost = total.cost + (usage.cost or 0)
  end
  return total
end

describe("the main job", function()
  for _, entry in ipairs(lineup.MODELS) do
    it(("passes on %s, with %s"):format(entry.provider, entry.id), function()
      local endpoint <close> = lineup.serve(entry, SCRIPT)
      local run <close> = main_job(entry, endpoint)
      assert.same({}, lineup.refusals(endpoint))
      assert.equal(0, run.code, run.stderr)
      local result, facts = run:result(), run:json("run.json").model_facts[entry.id]
      assert.same({ "pass", #SCRIPT }, { result.outcome, result.steps })
      assert.same({ entry.api, entry.provider }, { facts.api, facts.provider })

      local expected, requests = EXPECTED[entry.provider], endpoint:requests()
      local last = requests[#SCRIPT].body
      assert.equal(MAX_TOKENS, last[expected.limit])
      assert.is_true(asks_for_effort(last))
      assert.equal(expected.signatures, select(2, json.encode(last):gsub("c2lnbmVk", "")))
      support.assert_contains(run:read(result.folder .. "/trajectory.json"), "Now the code.")

      local billed, tokens = bill(requests), result.tokens
      assert.same(
        { billed.input, billed.cached, billed.output },
        { tokens.input, tokens.cached, tokens.output }
      )
      if expected.caches then
        assert.is_true(tokens.cached > tokens.input / 3)
      end
      if entry.provider == "openrouter" then
        assert.near(billed.cost, result.cost, 1e-9)
      end
    end)
  end
end)
