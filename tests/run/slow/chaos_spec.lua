-- SBX_TEST_SEED chooses other moments and faults.
local chaos = require "run.chaos"

for engine, trials in pairs { docker = 9, ["local"] = 30 } do
  describe(("a run on the %s engine"):format(engine), function()
    local arena

    setup(function()
      arena = chaos.arena(engine, trials)
      arena:calibrate()
    end)

    teardown(function()
      arena:__close()
    end)

    it("loses and leaks nothing when its host is killed 50 times", function()
      arena:kill_host(50)
    end)

    it("loses and leaks nothing when its disk fills", function()
      for _ = 1, engine == "local" and 6 or 1 do
        arena:fill_disk()
      end
    end)

    it("loses and leaks nothing when its endpoint breaks", function()
      arena:break_endpoint(5)
    end)

    if engine == "docker" then
      it("loses and leaks nothing when the daemon restarts", function()
        for _ = 1, 10 do
          arena:restart_daemon()
        end
      end)
    end
  end)
end
