-- The short form of slow/chaos_spec.lua.
local chaos = require "run.chaos"

describe("a run on the local engine", function()
  local arena

  setup(function()
    arena = chaos.arena("local", 12)
    arena:calibrate()
  end)

  teardown(function()
    arena:__close()
  end)

  it("loses and leaks nothing when its host is killed", function()
    arena:kill_host(8)
  end)

  it("loses and leaks nothing when its disk fills", function()
    arena:fill_disk()
  end)

  it("loses and leaks nothing when its endpoint breaks", function()
    arena:break_endpoint(2)
  end)
end)
