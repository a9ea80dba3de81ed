-- Time in which the process is stopped is on no clock of the library's.
local sbx = require "sbx"

local STOP = 2

-- The shell stops this process, which is its parent, and continues it later.
local STOP_AND_CONTINUE = ("kill -STOP $PPID; sleep %d; kill -CONT $PPID"):format(STOP)

-- The seconds by the system's clock that sbx.now() leaves out while `action` runs.
local function left_out(action)
  local function lag()
    return tonumber(assert(sbx.fs.read "/proc/uptime"):match "%S+") - sbx.now()
  end
  local before = lag()
  action()
  return lag() - before
end

describe("sbx.now()", function()
  it("leaves out a stop that falls outside any wait", function()
    assert.is_true(left_out(function()
      assert(os.execute(STOP_AND_CONTINUE))
    end) > STOP - 0.5)
  end)

  it("leaves out a stop that falls in a wait, which does not time out for it", function()
    assert.is_true(left_out(function()
      local script = STOP_AND_CONTINUE .. "; sleep 0.1"
      assert.is_true(sbx.host.exec({ "sh", "-c", script }, { timeout = STOP }).ok)
    end) > STOP - 0.5)
  end)

  it("counts a call that only blocks", function()
    local started = sbx.now()
    assert(os.execute "sleep 1")
    assert.is_true(sbx.now() - started > 0.5)
  end)
end)

describe("a program on the host", function()
  it("does not time out while the host is too busy to take its output", function()
    local result
    sbx.parallel({ "run", "block" }, 2, function(role)
      if role == "run" then
        result = sbx.host.exec({ "head", "-c", "1M", "/dev/zero" }, { timeout = 1 })
      else
        assert(os.execute "sleep 1.2")
      end
    end)
    assert.is_true(result.ok)
  end)
end)
