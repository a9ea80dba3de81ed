-- Whole runs of mc-arena, with each script in a real sandbox.
local fixtures = require "suites.mc_arena.fixtures"
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains
local COLUMN, answers, outcomes_of = fixtures.COLUMN, fixtures.answers, fixtures.outcomes_of

describe("mc-arena", function()
  it("passes every reference, and nothing for doing nothing", function()
    for agent, expected in pairs { oracle = "pass", noop = "fail: no_script" } do
      local run <close> = fixtures.run { "--agent", agent, "-j2" }
      assert.equal(17, #run:results())
      for task, outcome in pairs(run:outcomes()) do
        assert.equal(expected, outcome, task)
      end
    end
  end)

  it("names each fault for the next repair, and keeps each turn's files", function()
    local endpoint <close> = model.serve {
      answers "print(undefined)",
      answers((COLUMN:gsub("quartz_block", "marble"))),
      answers [=[print('[{"x": 0, "y": 0, "z": 0, "block": "dirt"}]')]=],
      answers(COLUMN),
    }
    local run <close> = fixtures.run(endpoint:flags { "--task=quartz-column", "--repairs=3" })
    contains(endpoint:heard(1), "column of quartz")
    contains(endpoint:heard(2), "NameError: name 'undefined' is not defined")
    contains(endpoint:heard(3), "does not have: 48, such as marble.")
    contains(endpoint:heard(4), "It must be all quartz.")
    local result = run:result()
    assert.same({
      { score = 0, reason = "script_error" },
      { score = 0, reason = "invalid" },
      { score = 0, reason = "brief_not_met" },
      { score = 1 },
    }, result.turns)
    assert.equal("rendered", result.details.render_status)
    contains(run:read(result.folder .. "/build-1.py"), "undefined")
    assert.equal("minecraft:dirt", run:json(result.folder .. "/blocks-3.json")[1].block)
    for _, view in ipairs { "iso", "side", "top", "views" } do
      assert.equal("\x89PNG", run:read(("%s/%s-4.png"):format(result.folder, view)):sub(1, 4))
    end
  end)

  it("runs a script as a plain user, on a read-only root, with only loopback", function()
    local asserts = [[
import os, socket
assert os.getuid() == 1000
assert os.statvfs("/").f_flag & os.ST_RDONLY
assert [name for _, name in socket.if_nameindex()] == ["lo"]
]]
    assert.same({ confined = "pass" }, outcomes_of { confined = asserts .. COLUMN })
  end)

  it("has its tools in a login shell", function()
    local box <close> = sbx.sandbox { image = { dockerfile = "dockerfiles/mc-arena.Dockerfile" } }
    assert.is_true(box:exec({ "bash", "-lc", "uv --version && python3 --version" }).ok)
  end)

  it("uses a ready image, and does not blame the model for one without uv", function()
    local image = sbx.image { dockerfile = "dockerfiles/mc-arena.Dockerfile" }
    local ready <close> = fixtures.run { "--task=chessboard", "--image", image.name }
    assert.equal("pass", ready:result().outcome)
    local endpoint <close> = model.serve { answers(COLUMN) }
    local bare <close> =
      fixtures.run(endpoint:flags { "--task=chessboard", "--image", support.BASE.from })
    assert.same({ "error", 0 }, { bare:result().outcome, #endpoint:requests() })
    contains(bare:result().error.message, "the image needs uv")
  end)
end)
