-- A vault as the first release with detached runs left it, less the bundle. Never change it.
local account = require "remote.account"
local sbx = require "sbx"

local ID = "quiz-20261225-1927-b2d2"

describe("a vault in format 1", function()
  it("is read whole", function()
    local me <close> = account.new {}
    assert(sbx.fs.tree "tests/remote/fixtures/format-1"):save(me.service.vault .. "/runs")
    assert.matches("oracle +50.0%% +1/2 +1 +1", me:remote(0, { "pull" }).stdout)
    local run = me:pulled(ID)
    assert.same({ a = "pass", wrong = "fail", errs = "error: lua_error" }, run:outcomes())
    assert.equal("a", run:read "trials/a/oracle/1/submission-1.txt")
    assert.matches("It failed: 1 trial ended in an error", run:read "logs/worker-1.log")
  end)
end)
