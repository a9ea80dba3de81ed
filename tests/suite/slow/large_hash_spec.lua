local sbx = require "sbx"
local script = require "sbx.suite.script"
local support = require "support"

local function shell(folder, command)
  return sbx.host.exec({ "sh", "-ec", command }, { cwd = folder.path })
end

describe("a suite's hash", function()
  it("covers a folder of over 1 GiB to its last byte", function()
    local folder <close> = support.folder { ["quiz.lua"] = "", ["quiz/grader.lua"] = "return 1" }
    assert(shell(folder, "truncate -s 1025M quiz/big").ok)
    local before = script.hash(folder.path .. "/quiz.lua")
    assert(shell(folder, "truncate -s -1 quiz/big; printf x >> quiz/big").ok)
    assert.not_equal(before, script.hash(folder.path .. "/quiz.lua"))
  end)
end)
