-- The aider protocol: no shell, hidden tests, whole files in the reply, and two tries.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"
local whole_files = require "aider-polyglot.whole_files"

local contains, lacks = support.assert_contains, support.assert_lacks

local SUITE = support.ROOT .. "/suites/aider-polyglot.lua"
local DATA = support.ROOT .. "/tests/suites/fixtures/polyglot"

local function aider(flags)
  return runs.of_script(SUITE, { "--data", DATA, "--protocol=aider", table.unpack(flags) })
end

describe("the aider protocol", function()
  it("passes the references through the same replies", function()
    local run <close> = aider {}
    assert.same({ ["python/shout"] = "pass", ["python/tally-marks"] = "pass" }, run:outcomes())
  end)

  it("gives a second try with the tests' output, and reports both rates", function()
    local function answer(body)
      return model.says(
        ("Here:\n\nshout.py\n```python\ndef shout(words):\n    %s\n```"):format(body)
      )
    end
    local endpoint <close> =
      model.serve { answer "return words", answer 'return words and words.upper() + "!"' }
    local run <close> = aider(endpoint:flags { "--task=python/shout" })

    contains(endpoint:heard(1), "shout.py\n```\n")
    lacks(endpoint:heard(1), "unittest")
    contains(endpoint:heard(2), "AssertionError")
    local result, row = run:result(), run:json("summary.json").rows[1]
    assert.same(
      { "pass", "aider", "python" },
      { result.outcome, result.details.protocol, result.group }
    )
    assert.same({ pass_rate_1 = 0, pass_rate_2 = 100 }, row.metrics)
    contains(run.stdout, "pass_rate_2")
  end)

  local RIGHT = '```python\ndef shout(words):\n    return words and words.upper() + "!"\n```\n'

  it("says that a reply cannot be read, and takes a file amid thoughts and examples", function()
    local draft = "shout.py\n```python\ndraft\n```\n</think>\n"
    local usage = "Use it so:\n```python\nprint(shout('a'))\n```"
    local endpoint <close> = model.serve {
      model.says(draft .. "That should do."),
      model.says(draft .. "File: shout.py\n" .. RIGHT .. usage),
    }
    local run <close> = aider(endpoint:flags { "--task=python/shout" })
    contains(endpoint:heard(2), "could not be read, so nothing was tested: it has no fenced block")
    contains(endpoint:heard(2), "The files are: shout.py.")
    assert.same({ { score = 0, reason = "unreadable_reply" }, { score = 1 } }, run:result().turns)
  end)

  it("keeps the second try after a reply that stops at the output limit", function()
    local endpoint <close> = model.serve {
      model.says("shout.py\n```python\ndef shout(", { finish_reason = "length" }),
      model.says(RIGHT),
    }
    local run <close> = aider(endpoint:flags { "--task=python/shout" })
    contains(endpoint:heard(2), "cut off at its length limit")
    contains(endpoint:heard(2), "a block has no closing fence")
    assert.same({ ["python/shout"] = "pass" }, run:outcomes())
  end)

  it("shows files so that they can be read back, fences of their own included", function()
    local files = sbx.tree { ["b.rs"] = "doc\n```\nexample\n```\n" }
    assert.same(files, (sbx.reply.files(whole_files.render(files, { "b.rs" }), files)))
  end)
end)
