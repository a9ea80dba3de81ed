-- Each shipped suite, as the parent of a suite in another folder.
local Desk = require "support.desk"
local support = require "support"

local DERIVED = [[return sbx.derive(%q, { name = "mine",
  prompt = function(prompt) return prompt .. " Be brief." end })]]

describe("a derived suite", function()
  for parent, flags in pairs {
    ["aider-polyglot"] = { "--data", support.ROOT .. "/tests/suites/fixtures/polyglot" },
    ["git-surgery"] = {},
    harbor = { "--data", support.ROOT .. "/tests/suites/fixtures/harbor" },
    ["mc-arena"] = {},
    patcheval = {},
  } do
    it("of " .. parent .. " passes the check", function()
      local desk <close> = Desk.new { ["mine.lua"] = support.with_preamble(DERIVED:format(parent)) }
      local check =
        { "check", "mine.lua", "--limit=1", "--attempts=1", "--out=out", table.unpack(flags) }
      support.assert_contains(desk:expect(0, check).stdout, "mine passes the check")
      local folder = desk:json("out/noop/results.jsonl").folder
      support.assert_contains(desk:read("out/noop/" .. folder .. "/trajectory.json"), " Be brief.")
    end)
  end
end)
