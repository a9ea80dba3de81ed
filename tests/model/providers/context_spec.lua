-- A full context is the model's failure on every provider, and a tiny window is nobody's score.
local lineup = require "model.providers.lineup"
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local WINDOW = 32768

describe("a context", function()
  it("that fills up is a fail, whether the provider says so or drops the task", function()
    local script = {}
    for step = 1, 12 do
      script[step] = model.replies {
        text = ("word "):rep(WINDOW // 8),
        calls = { lineup.bash("echo hello > /tmp/answer; echo " .. step) },
      }
    end
    table.insert(script, model.says "Done.")
    local suite = runs.chore "grade = function() return { score = 0 } end,"
    local played, stderr = lineup.play(suite, script, {}, WINDOW)
    for id, each in pairs(played) do
      assert.equal("fail: context", each.outcome, id .. "\n" .. stderr)
      assert.is_true(#each.requests > 5, id)
      assert.equal(id == "qwen3" and 0 or 1, #each.refusals, id)
    end
  end)

  it("of Ollama's default size is refused before the run, with the mend", function()
    local endpoint <close> = model.serve(
      { model.says "Done." },
      { provider = "ollama", window = 4096 }
    )
    local run <close> = runs.of(runs.chore(), endpoint:flags())
    assert.equal(2, run.code, run.stderr)
    support.assert_contains(run.stderr, "4096")
    support.assert_contains(run.stderr, "OLLAMA_CONTEXT_LENGTH")
    assert.same({}, endpoint:requests())
  end)
end)
