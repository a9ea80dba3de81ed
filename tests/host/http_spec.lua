local http = require "sbx.host.http"
local sbx = require "sbx"
local support = require "support"

describe("sbx.http.request", function()
  local server, url

  setup(function()
    server = support.background { support.PYTHON, "tests/support/web_server.py" }
    url = server:await "^listening on (.*)"
  end)

  teardown(function()
    local _ <close> = server
  end)

  local function code_of(request)
    return select(3, sbx.http.request(request))
  end

  it("posts a body with headers", function()
    local response =
      sbx.http.request { url = url, body = ("x"):rep(3 << 20), headers = { Token = "a=b" } }
    assert.equal(201, response.status)
    assert.same({ size = 3 << 20, token = "a=b" }, sbx.json.decode(response.body))
  end)

  it("posts a body in pieces, and from its start again after a redirect", function()
    local pieces = { "", "a", support.ALL_BYTES:rep(1000), "", "z", "" }
    local call <close> = http.open({ url = url .. "/moved", follow_redirects = true }, pieces)
    assert.is_true(http.read_body(call, 1 << 20) == table.concat(pieces))
  end)

  it("gives any status as a response, and follows a redirect only when asked", function()
    assert.equal(302, sbx.http.request({ url = url .. "/moved" }).status)
    local response = sbx.http.request { url = url .. "/moved", follow_redirects = true }
    assert.same(
      { 404, "nothing here", "none" },
      { response.status, response.body, response.headers.reason }
    )
    assert.is_nil(response.headers.location)
  end)

  it("streams to a slow reader without piling the body up", function()
    local total, largest = 0, 0
    assert(sbx.http.request {
      url = url .. "/large",
      on_data = function(chunk)
        total, largest = total + #chunk, math.max(largest, #chunk)
        sbx.sleep(0.02)
      end,
    })
    assert.equal(32 << 20, total)
    assert.is_true(largest < 2 << 20)
  end)

  it("returns a code for each way that a reply can fail to come", function()
    assert.equal("network", code_of { url = "http://127.0.0.1:1/" })
    assert.equal("network", code_of { url = url .. "/cut" })
    assert.equal("timeout", code_of { url = url .. "/silent", timeout = 0.1 })
    assert.equal("timeout", code_of { url = url .. "/silent", idle_timeout = 0.1 })
    assert.equal("too_large", code_of { url = url .. "/large", max_bytes = "1m" })
  end)

  it("gives up on a body that never ends, and on too many headers", function()
    assert.same(
      { nil, ("the reply is over %d bytes"):format(64 << 20), "too_large" },
      { sbx.http.request { url = url .. "/endless" } }
    )
    local _, message, code = sbx.http.request { url = url .. "/many-headers" }
    assert.equal("network", code)
    support.assert_contains(message, "headers are over 256 KiB")
  end)

  it("raises for other protocols, and for a header with a line break", function()
    for _, request in ipairs {
      { url = "file:///etc/hostname" },
      { url = url, headers = { A = "1\r\nB: 2" } },
    } do
      assert.equal("invalid", support.raised(sbx.http.request, request).code)
    end
  end)

  it("sends nothing for loopback through a proxy", function()
    local source = ("print(sbx.http.request({ url = %q }).status)"):format(url)
    assert.equal(
      "404\n",
      support.script(source, { env = { http_proxy = "http://127.0.0.1:1" } }).stdout
    )
  end)
end)
