-- libcurl gives up connecting after 20 seconds by a clock of its own, which a stop does not hold.
local sbx = require "sbx"
local support = require "support"

describe("a request that is connecting when the host is stopped", function()
  it("does not time out for it", function()
    local server <close> = support.background { "python3", "tests/host/slow/crowded_server.py" }
    local url = server:await "^listening on (.*)"
    local script = [[sleep 1; kill -STOP $PPID; sleep 21; kill -CONT $PPID; sleep 1; kill -USR1 $0]]
    local response, message
    sbx.parallel({ "ask", "stop" }, 2, function(role)
      if role == "ask" then
        response, message = sbx.http.request { url = url, timeout = 15 }
      else
        assert(sbx.host.exec({ "sh", "-c", script, server.pid }).ok)
      end
    end)
    assert.equal(204, assert(response, message).status)
  end)
end)
