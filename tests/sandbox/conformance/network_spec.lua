-- Allow-lists. The servers are on the host's loopback, where every name under "localhost" leads.
local sandbox = require "sbx.sandbox"
local sbx = require "sbx"
local support = require "support"

local HOST = "host.docker.internal"

-- Gives bash `dial HOST PORT`, which connects descriptor 3. A pod's programs go by its proxy.
local DIAL = [[
  dial() {
    [ "$https_proxy" ] || { exec 3<>"/dev/tcp/$1/$2"; return; }
    exec 3<>"/dev/tcp/127.0.0.1/${https_proxy##*:}"
    printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$2" >&3
    read -r _ status _ <&3 && [ "$status" = 200 ] && read -r <&3
  }
  answers() { (dial "$@" && echo hello >&3 && read -r heard <&3 && [ "$heard" = hello ]); }
]]

local function bash(script, ...)
  return { "bash", "-c", DIAL .. script, "bash", ... }
end

local function answers(box, host, port)
  return box:exec(bash('answers "$@"', host, port)).ok
end

local function open(options)
  local refused = {}
  options.image = support.BASE
  local function on_refusal(target, why)
    refused[target:match "^[^:]*"] = why
  end
  return sandbox.open_watched(options, { on_refusal = on_refusal }), refused
end

describe("a sandbox with an allow-list", function()
  local servers, echo, web, proxy = {}, nil, nil, nil
  local box, refused

  setup(function()
    local function serve(...)
      table.insert(servers, support.background { support.PYTHON, ... })
      return servers[#servers]:await "listening on .-(%d+)$"
    end
    echo, proxy =
      serve("tests/support/tcp_servers.py", "echo"), serve("tests/support/tcp_servers.py", "proxy")
    web = serve "tests/support/web_server.py"
    box, refused = open { network = { allow = {} } }
  end)

  teardown(function()
    box:close()
    for _, server in ipairs(servers) do
      local _ <close> = server
    end
  end)

  before_each(function()
    box:set_network { allow = { "exact.localhost", "*.wild.localhost", "127.0.0.1" } }
  end)

  it("reaches what is listed, and is refused the rest with a reason", function()
    for _, host in ipairs { "exact.localhost", "a.b.wild.localhost", HOST } do
      assert.is_true(answers(box, host, echo), host)
    end
    for _, host in ipairs { "other.localhost", "wild.localhost", "x.exact.localhost" } do
      assert.is_false(answers(box, host, echo), host)
      assert.equal("it is not on the allow-list", refused[host])
    end
  end)

  it("is not led to the host's loopback by a name or a range", function()
    box:set_network { allow = { "inward.localhost", "*", "127.0.0.0/8" } }
    assert.is_false(answers(box, "inward.localhost", echo))
    support.assert_contains(refused["inward.localhost"], "is not itself listed")
    assert.is_false(answers(box, HOST, echo))
    box:set_network(true)
    assert.is_false(answers(box, "inward.localhost", echo))
  end)

  it("keeps to an entry's port", function()
    box:set_network { allow = { "127.0.0.1:" .. echo } }
    assert.is_true(answers(box, HOST, echo))
    assert.is_false(box:exec(bash('dial "$@"', HOST, web)).ok)
  end)

  it("carries bytes unchanged both ways, and each side's end of them", function()
    local script = [[dial "$@"; head -c 8M /dev/urandom > /tmp/sent
      { cat /tmp/sent; perl -e 'shutdown STDOUT, 1'; } >&3 &
      cmp <(cat /tmp/sent; printf end) - <&3]]
    local result = box:exec(bash(script, HOST, echo))
    assert.is_true(result.ok, result.stdout .. result.stderr)
  end)

  it("lets apt download with no settings of its own", function()
    local url = ("http://%s:%d/large"):format(HOST, web)
    local as_root = "APT::Sandbox::User=root"
    local result =
      box:exec { "/usr/lib/apt/apt-helper", "-o", as_root, "download-file", url, "/tmp/large" }
    assert.is_true(result.ok, result.stderr)
    assert.equal((32 << 20) .. "\n", box:exec("wc -c < /tmp/large; rm /tmp/large").stdout)
  end)

  it("makes more connections, one after another, than it may hold at once", function()
    local result = box:exec(bash('for _ in {1..300}; do answers "$@" || exit; done', HOST, echo))
    assert.is_true(result.ok, result.stderr)
  end)

  it("makes room among connections that only it has closed", function()
    local script = 'for _ in {1..260}; do dial "$@"; echo linger >&3; done; answers "$@"'
    assert.is_true(box:exec(bash(script, HOST, echo), { timeout = 120 }).ok)
  end)

  it("does not pass a reset off as the end of the data", function()
    local script = 'for _ in {1..10}; do dial "$@"; echo reset >&3; cat <&3; done'
    local result = box:exec(bash(script, HOST, echo))
    assert.equal(("reason"):rep(10), result.stdout)
    support.assert_contains(result.stderr, "Connection reset by peer")
  end)

  it("carries nothing more on a connection that a new list forbids", function()
    local script =
      'dial "$@"; while read -r line; do echo "$line" >&3; head -n 1 <&3; done; echo over'
    local kept <close> = box:spawn(bash(script, "exact.localhost", echo))
    local cut <close> = box:spawn(bash(script, "a.wild.localhost", echo))
    for _, process in ipairs { kept, cut } do
      process:write "before\n"
      assert.equal("before", process:read_line())
    end
    box:set_network { allow = { "exact.localhost", "127.0.0.1" } }
    kept:write "after\n"
    cut:write "after\n"
    assert.equal("after\nover\n", kept:wait().stdout)
    assert.equal("over\n", cut:wait().stdout)
    box:set_network(false)
    assert.is_false(answers(box, "exact.localhost", echo))
  end)

  it("has no more capabilities than any other", function()
    assert.truthy(box:exec("cat /proc/self/status").stdout:find "CapEff:%s*0+\nCapBnd:%s*0+\n")
  end)

  it("works for another user under a read-only root", function()
    local other <close> =
      open { network = { allow = { "127.0.0.1" } }, user = 4321, read_only = true }
    assert.is_true(answers(other, HOST, echo))
    assert.equal("4321\n", other:exec("id -u").stdout)
  end)

  local function in_script(network, script, env)
    local source =
      [[local box <close> = sbx.sandbox { image = BASE, network = %s, env = { GOPROXY = "own" } }
      io.write(box:exec({ "bash", "-c", %q }).stdout)]]
    local result = support.script(source:format(network, DIAL .. script), { env = env })
    assert.equal(0, result.code, result.stderr)
    return result.stdout
  end

  it("goes by the host's proxy, whose login it never sees", function()
    local url = "http://ann:p%40ss@127.0.0.1:" .. proxy
    local script = ([[env
      dial far.localhost 443; printf 'GET /secret HTTP/1.1\r\n\r\n' >&3; cat <&3
      dial far.localhost 80
      printf 'POST /form HTTP/1.1\r\nHost: other\r\nContent-Length: 3\r\n\r\na=1%s' >&3; cat <&3
      answers near.localhost %d && echo direct]]):format(
      [[GET http://other/ HTTP/1.1\r\n\r\n]],
      echo
    )
    -- The range keeps a cluster's own traffic from the proxy.
    local env = { http_proxy = url, https_proxy = url, no_proxy = "10.0.0.0/8, .near.localhost" }
    local output = in_script('{ allow = { "*.localhost", "127.0.0.1" } }', script, env)
    support.assert_contains(output, "tunnel to far.localhost:443: GET /secret")
    support.assert_contains(output, "POST http://far.localhost/form a=1\ndirect\n")
    support.assert_lacks(output, "ann:")
    support.assert_lacks(output, "other")
  end)

  it("does not let a dead proxy, or a wrong login, pass for a command's failure", function()
    local source =
      [[sbx.sandbox({ image = BASE, network = { allow = { "*.localhost", "127.0.0.1" } } })
      :exec { "bash", "-c", %q }]]
    for port, url in pairs {
      [80] = "http://127.0.0.1:1",
      [443] = "http://ann:no@127.0.0.1:" .. proxy,
    } do
      local env = { http_proxy = url, https_proxy = url, no_proxy = "10.0.0.0/8" }
      local result =
        support.script(source:format(DIAL .. "dial a.localhost " .. port), { env = env })
      support.assert_contains(result.stderr, "could not serve the sandbox: its proxy does not work")
    end
  end)

  it("is lent the host's certificates and indexes, but no password", function()
    local certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    local folder <close> = support.folder { ["ca.pem"] = certificate .. "a private key" }
    local env = {
      SSL_CERT_FILE = folder.path .. "/ca.pem",
      PIP_INDEX_URL = "https://ann:secret@mirror.test/simple",
      GOPROXY = "https://mirror.test/go",
    }
    local script = 'echo "$PIP_INDEX_URL $GOPROXY"; cat "$SSL_CERT_FILE"'
    for _, network in ipairs { "true", "{ allow = {} }" } do
      assert.equal(
        "https://mirror.test/simple own\n" .. certificate,
        in_script(network, script, env)
      )
    end
    assert.equal(" own\n", in_script("false", script, env))
    if support.ENGINE ~= "kubernetes" then -- whose own requests need the file
      assert.equal(" own\n", in_script("true", script, { SSL_CERT_FILE = "/absent" }))
    end
  end)

  it("ends cleanly with a script that leaves it open in the middle of a connection", function()
    local source = [[local box = sbx.sandbox { image = BASE, network = { allow = { "127.0.0.1" } } }
      print(box:spawn({ "bash", "-c", %q }):read_line())
      %s]]
    local script = DIAL .. ("dial %s %d; echo connected; sleep 600"):format(HOST, echo)
    for _, ending in ipairs { "", "os.exit(0, true)" } do
      local result = support.script(source:format(script, ending))
      assert.same({ 0, "connected\n" }, { result.code, result.stdout }, result.stderr)
    end
  end)
end)

describe("box:set_network", function()
  it("says what it needs in a sandbox that has no allow-list", function()
    local box <close> = sbx.sandbox { image = support.BASE }
    support.assert_contains(support.raised(box.set_network, box, true), "opened with an allow-list")
  end)
end)
