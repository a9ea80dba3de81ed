-- The lint that keeps the runtime's layers apart.
local sbx = require "sbx"
local support = require "support"

local function lint(files)
  local folder <close> = support.folder(files)
  local argv = { "lua5.4", support.ROOT .. "/scripts/imports.lua" }
  for path in pairs(files) do
    table.insert(argv, path)
  end
  return sbx.host.exec(argv, { cwd = folder.path })
end

describe("the lint of imports", function()
  it("takes one that points to an earlier layer", function()
    local files =
      { ["lua/sbx/run/a.lua"] = 'require "sbx.trial"', ["suites/a.lua"] = 'require "sbx"' }
    assert.is_true(lint(files).ok)
  end)

  for fault, files in pairs {
    ["in a later layer"] = { ["lua/sbx/trial/a.lua"] = 'local x = require("sbx.run.spec").new' },
    ["in none of the layers"] = { ["lua/sbx/loose.lua"] = "" },
    ['may use only "sbx"'] = { ["agents/a.lua"] = "require 'sbx.util.json'" },
    ["requires itself"] = {
      ["lua/sbx/run/init.lua"] = 'require "sbx.run.b"',
      ["lua/sbx/run/b.lua"] = 'require "sbx.run"',
    },
  } do
    it("fails with: " .. fault, function()
      local result = lint(files)
      assert.is_false(result.ok)
      support.assert_contains(result.stderr, fault)
    end)
  end
end)
