-- The bash agent and a real model under llama.cpp. The model is too small to solve anything, so
-- these look at the conversation, and not at the score.
local runs = require "support.runs"
local support = require "support"

local SERVER = assert(os.getenv "SBX_TEST_LLAMA_SERVER", "./dev test --full installs llama.cpp")
local MODEL = assert(os.getenv "SBX_TEST_LLAMA_MODEL")
local WINDOW = 2048

-- A chore that is never done, whose feedback goes to the model in each repair turn.
local function endless(feedback)
  return runs.chore(([[
    run = function(_, trial)
      local box <close> = trial:workspace()
      local prompt = "What is the capital of France? Answer in one word."
      return trial:solve(box, { prompt = prompt, submit = function() return "" end })
    end,
    grade = function() return { score = 0, feedback = %q } end,]]):format(feedback))
end

local function serve()
  local server = support.background {
    SERVER,
    "--model",
    MODEL,
    "--alias",
    "small",
    "--host",
    "127.0.0.1",
    "--port",
    "0",
    "--ctx-size",
    WINDOW,
    "--parallel",
    "1",
    "--threads",
    "1",
    "--offline",
  }
  return server, server:await "listening on (http://127%.0%.0%.1:%d+)" .. "/v1"
end

-- Stops the server, and reads from its log the tokens of each request that it answered.
local function counts_of(server)
  server:signal "TERM"
  local _, log = server:wait()
  local counts = {}
  local pattern = "prompt eval time[^/]*/%s*(%d+) tokens.-eval time[^/]*/%s*(%d+) tokens"
    .. ".-stop processing: n_tokens = (%d+)"
  for fresh, output, held in log:gmatch(pattern) do
    -- The last token of a reply never enters the context.
    local input = tonumber(held) - tonumber(output) + 1
    table.insert(
      counts,
      { input = input, cached = input - tonumber(fresh), output = tonumber(output) }
    )
  end
  return counts, log
end

local function run_on(url, api, suite, ...)
  return runs.of(suite, {
    "--model=small",
    "--base-url=" .. url,
    "--api=" .. api,
    "--context-window=" .. WINDOW,
    "--max-tokens=24",
    "--temperature=0",
    "--repairs=2",
    ...,
  })
end

for _, api in ipairs { "chat", "responses", "messages" } do
  describe("llama.cpp on " .. api, function()
    it("takes our history, and we count the tokens that it does", function()
      local server <close>, url = serve()
      local run <close> = run_on(url, api, endless "Try again.", "--max-steps=3")
      local counts, log = counts_of(server)
      assert.equal(0, run.code, run.stderr)
      local result, facts = run:result(), run:json("run.json").model_facts.small
      assert.same({ api, "llama.cpp" }, { facts.api, facts.provider })
      assert.same({ "fail", 3, 3 }, { result.outcome, result.steps, #counts }, log)
      local total = { input = 0, cached = 0, output = 0 }
      for step, count in ipairs(counts) do
        assert.is_true(step == 1 or count.input > counts[step - 1].input + counts[step - 1].output)
        for kind in pairs(total) do
          total[kind] = total[kind] + count[kind]
        end
      end
      local tokens = result.tokens
      assert.same(total, { input = tokens.input, cached = tokens.cached, output = tokens.output })
    end)

    it("overflows: the model's fail after an answer, and an error before one", function()
      local _ <close>, url = serve()
      local digits = ("7"):rep(WINDOW)
      local later <close> = run_on(url, api, endless(digits))
      assert.same({ a = "fail: context" }, later:outcomes())
      local asks = ("run = function(_, trial) return trial:ask { prompt = %q } end,"):format(digits)
      local first <close> = run_on(url, api, runs.quiz(asks))
      assert.same({ a = "error: context_window" }, first:outcomes())
    end)
  end)
end
