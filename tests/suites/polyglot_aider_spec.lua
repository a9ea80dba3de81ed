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
end)

describe("files in a reply", function()
  local function parsed(reply, editable)
    local tree, files = whole_files.parse(reply, editable or { "src/a.rs", "b.rs" }), {}
    for _, path in ipairs(tree:paths()) do
      files[path] = tree:read(path)
    end
    return files
  end

  it("are found under a name in any Markdown, and the last of two stands", function()
    local reply = "**a.rs**\r\n\r\n```rust\r\nfirst\r\n```\r\n### `b.rs`:\n```\nb\n```\n"
      .. "./src/a.rs\n```\nsecond\n```\nsrc/new.rs\n```\nnew\n```"
    assert.same(
      { ["src/a.rs"] = "second\n", ["b.rs"] = "b\n", ["src/new.rs"] = "new\n" },
      parsed(reply)
    )
  end)

  it("are not taken from thinking, an open fence, or a path that climbs", function()
    local reply = "<think>b.rs\n```\nx\n```</think>../up.rs\n```\nx\n```\nb.rs\n```\ncut off"
    assert.same({}, parsed(reply))
  end)

  it("need no name when there is one file and one block", function()
    assert.same({ ["b.rs"] = "only\n" }, parsed("Sure!\n```rust\nonly\n```", { "b.rs" }))
    assert.same({}, parsed("```\none\n```\n```\ntwo\n```", { "b.rs" }))
  end)

  it("come back as they were written, fences of their own included", function()
    local content = "doc\n```\nexample\n```\n"
    local message = whole_files.render(sbx.tree { ["b.rs"] = content }, { "b.rs" })
    assert.same({ ["b.rs"] = content }, parsed(message))
  end)
end)
