-- Connections to a sandbox's loopback, served by the host. The gateway stands on these.
local sandbox = require "sbx.sandbox"
local sbx = require "sbx"
local support = require "support"

local PATIENCE = 60

describe("a tunnel", function()
  local box, port, accept

  setup(function()
    box = sbx.sandbox { image = support.BASE }
    port, accept = sandbox.listen(box)
  end)

  teardown(function()
    box:close()
  end)

  -- Runs a script that has a connection as descriptor 3, beside `serve`.
  local function converse(script, serve)
    local connected = ("exec 3<>/dev/tcp/127.0.0.1/%d; %s"):format(port, script)
    local process <close> = box:spawn { "bash", "-c", connected }
    do
      local tunnel <close> = accept()
      serve(tunnel)
    end
    return assert(process:wait())
  end

  it("keeps its port", function()
    assert.equal(port, (sandbox.listen(box)))
  end)

  it("carries many windows' worth of bytes unchanged, both ways at once", function()
    local script = [[
      head -c 5M /dev/urandom > sent; cat sent >&3 & cat <&3 > echoed; cmp sent echoed
    ]]
    local result = converse(script, function(tunnel)
      local size = 0
      while size < 5 << 20 do
        local chunk = assert(tunnel:read(PATIENCE))
        size = size + #chunk
        assert(tunnel:write(chunk, PATIENCE))
      end
      tunnel:finish()
    end)
    assert.is_true(result.ok, result.stdout .. result.stderr)
  end)

  it("delivers what was written before it was closed", function()
    local result = converse("sleep 0.2; wc -c <&3", function(tunnel)
      assert(tunnel:write(("x"):rep(400000), PATIENCE))
    end)
    assert.equal("400000\n", result.stdout)
  end)

  it("tells a silent peer, a finished one and a lost one apart", function()
    converse("read -r <&3", function(tunnel)
      assert.equal("timeout", select(3, tunnel:read(0.05)))
      assert(tunnel:write("go\n", PATIENCE))
      assert.is_false(tunnel:read(PATIENCE))
      local code = support.eventually(function()
        return select(3, tunnel:write("more", PATIENCE))
      end)
      assert.equal("network", code)
    end)
  end)
end)
