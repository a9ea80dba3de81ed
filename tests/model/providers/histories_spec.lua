-- Whatever a model replies, every strict provider takes the history that goes back to it.
local awkward = require "model.providers.awkward"
local lineup = require "model.providers.lineup"
local model = require "support.model"
local runs = require "support.runs"

-- Every model passes, having been asked for each step of the script once.
local function assert_all_pass(suite, script, flags)
  local played, stderr = lineup.play(suite, script, flags)
  local expected, seen = {}, {}
  for id, each in pairs(played) do
    expected[id] = ("pass after %d"):format(#script)
    seen[id] = ("%s after %d"):format(each.outcome, #each.requests)
    for _, refusal in ipairs(each.refusals) do
      -- With these words Ollama refuses its own model's reply, and not our request.
      assert(refusal:find "^error parsing tool call", id .. ": " .. refusal)
    end
  end
  assert.same(expected, seen, stderr)
end

describe("every provider takes the history", function()
  it("after broken, nameless, cut-off and parallel calls, and in a repair turn", function()
    assert_all_pass(runs.chore(), awkward.script, awkward.flags)
  end)

  it("of --tool-mode fenced", function()
    assert_all_pass(runs.chore(), {
      model.replies { reasoning = "Hmm.", text = "```bash\ntrue\n```" },
      model.replies { reasoning = "Cut off while I thi", finish_reason = "length" },
      model.replies { reasoning = "A call all the same.", calls = { lineup.bash "true" } },
      model.says "```bash\necho hello > /tmp/answer\n```",
      model.says "Done.",
    }, { "--tool-mode=fenced", "--repairs=1", "--reasoning-effort=high" })
  end)

  it("of trial:ask", function()
    assert_all_pass(runs.quiz(), {
      model.replies { reasoning = "Hmm.", text = "b" },
      model.replies { reasoning = "Only reasoning." },
      model.replies { reasoning = "Now I see.", text = "a" },
    }, { "--repairs=2", "--reasoning-effort=high" })
  end)
end)
