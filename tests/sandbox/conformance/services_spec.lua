-- Entry points, health checks, and the sandboxes that stand beside another.
local sbx = require "sbx"
local support = require "support"

local IN_A_POD = os.getenv "SBX_ENGINE" == "kubernetes"

-- Greets each caller with its second argument, at the port or address of its first.
local GREETER = [[
  $server = IO::Socket::INET->new(LocalAddr => shift, Listen => 9, ReuseAddr => 1) or die $!;
  while ($client = $server->accept) { print $client "@ARGV\n"; close $client }]]

local function greeter(address, greeting)
  return {
    image = support.BASE,
    command = { "perl", "-MIO::Socket::INET", "-e", GREETER, address, greeting },
    healthcheck = { "bash", "-c", "</dev/tcp/127.0.0.1/" .. address:match "%d+$" },
  }
end

local function greeting(box, host, port)
  local result = box:exec { "bash", "-c", ("cat </dev/tcp/%s/%d"):format(host, port) }
  return result.ok and result.stdout or nil, result.stderr
end

describe("an entry point", function()
  local image = {
    dockerfile = ([[FROM %s
      ENTRYPOINT ["sh", "-c", "sleep 0.3; echo $0 > /tmp/ran; head -c 3M /dev/zero; touch /tmp/up"]
      CMD ["default"]
      HEALTHCHECK CMD test -e /tmp/up]]):format(support.BASE.from),
  }

  local function ran(options)
    options.image = image
    local box <close> = sbx.sandbox(options)
    return (box:read "/tmp/ran")
  end

  it(
    "runs only when asked, however much it prints, until the image's health check passes",
    function()
      assert.equal("default\n", ran { entrypoint = true })
      assert.equal("other\n", ran { command = { "other" }, healthcheck = true })
      local box <close> = sbx.sandbox { image = image }
      assert.equal("", box:exec("sleep 0.4; ls /tmp").stdout)
    end
  )

  it("may be replaced, and then does not get the image's CMD", function()
    local own = { "sh", "-c", 'echo "own $#" > /tmp/ran; touch /tmp/up', "sh" }
    assert.equal("own 0\n", ran { entrypoint = own })
  end)

  it("that never gets healthy is reported with its output, and is not the model's doing", function()
    local failure = support.raised(sbx.sandbox, {
      image = support.BASE,
      command = "echo still loading; sleep 600",
      healthcheck = { command = "echo no answer; false", timeout = 0.5 },
    })
    assert.same({ "unhealthy", "caller" }, { failure.code, failure.blame })
    assert.truthy(
      failure.message:find "not healthy within.*no answer.*still loading",
      failure.message
    )
  end)

  it("that fails is reported at once", function()
    local options = { image = support.BASE, command = "echo no such setting >&2; exit 3" }
    options.healthcheck = { command = "false", timeout = "1h" }
    support.assert_contains(support.raised(sbx.sandbox, options), "exit status 3\nno such setting")
  end)

  it("or a health check that the image lacks is a mistake", function()
    local failure = support.raised(sbx.sandbox, { image = support.BASE, healthcheck = true })
    support.assert_contains(failure, "the image has no HEALTHCHECK")
  end)
end)

describe("a service's options", function()
  it("are checked before anything starts", function()
    for expected, services in pairs {
      ["a service's name must be"] = { ["My DB"] = {} },
      ["other than main"] = { main = {} },
      ["the service db: unknown key 'helthcheck'"] = { db = { helthcheck = true } },
      ["the service db has services of its own"] = { db = { services = {} } },
      ["the service db: network: allow has 'a/b'"] = { db = { network = { allow = { "a/b" } } } },
    } do
      local options = { image = { from = "never/pulled" }, services = services }
      support.assert_contains(support.raised(sbx.sandbox, options), expected)
    end
  end)
end)

if IN_A_POD then
  it("a pod refuses services by name", function()
    local options = { image = support.BASE, services = { db = greeter("0.0.0.0:1", "") } }
    support.assert_contains(support.raised(sbx.sandbox, options), "has no services")
  end)
  return
end

describe("services", function()
  local box

  setup(function()
    local options = greeter("0.0.0.0:80", "main")
    options.services = {
      web = greeter("0.0.0.0:80", "web"),
      ["db.internal"] = greeter("0.0.0.0:65535", "db"),
      shy = greeter("127.0.0.1:80", "shy"),
    }
    box = sbx.sandbox(options)
  end)

  teardown(function()
    box:close()
  end)

  it("are reached by name on any port, also one that the caller itself listens on", function()
    assert.equal("web\n", greeting(box, "web", 80))
    assert.equal("db\n", greeting(box, "db.internal", 65535))
    assert.equal("main\n", greeting(box, "localhost", 80))
  end)

  it("reach each other, themselves and the main sandbox", function()
    assert.equal("db\n", greeting(box.services.web, "db.internal", 65535))
    assert.equal("web\n", greeting(box.services.web, "web", 80))
    assert.equal("main\n", greeting(box.services.web, "main", 80))
  end)

  it("refuse a connection where nothing listens, or only on their own loopback", function()
    support.assert_contains(select(2, greeting(box, "web", 81)), "Connection refused")
    support.assert_contains(select(2, greeting(box, "shy", 80)), "Connection refused")
  end)

  it("are out of another sandbox's reach, even by the same name or address", function()
    local services = { web = greeter("sandbox:80", "other") }
    services.web.healthcheck = { "bash", "-c", "</dev/tcp/sandbox/80" }
    local other <close> = sbx.sandbox { image = support.BASE, services = services }
    assert.equal("other\n", greeting(other, "web", 80))
    assert.equal("web\n", greeting(box, "web", 80))
    assert.is_nil(greeting(other, "db.internal", 65535))
    assert.is_nil(greeting(other, box:exec("getent hosts db.internal").stdout:match "%S+", 65535))
  end)

  it("leave a mounted resolv.conf of the host's as it is", function()
    local folder <close> = support.folder { ["resolv.conf"] = "nameserver 192.0.2.1\n" }
    local file = folder.path .. "/resolv.conf"
    local mounts = { { source = file, target = "/etc/resolv.conf", writable = true } }
    local other <close> =
      sbx.sandbox { image = support.BASE, mounts = mounts, network = { allow = { "a.test" } } }
    assert.is_true(other:exec("getent hosts a.test").ok)
    assert.equal("nameserver 192.0.2.1\n", sbx.fs.read(file))
  end)

  it("pause and resume with the main sandbox", function()
    local function is_stopped()
      return box.services.web:exec('grep -h "^State:.T" /proc/[0-9]*/status').stdout ~= ""
    end
    box:pause()
    assert.is_true(is_stopped())
    box:resume()
    assert.is_false(is_stopped())
  end)

  it("may be closed alone, and close with the main sandbox", function()
    box.services.web:close()
    support.assert_contains(select(2, greeting(box, "web", 80)), "Connection refused")
    box:pause()
    box:close()
    assert.equal("closed", support.raised(box.services.shy.exec, box.services.shy, "true").code)
  end)

  it("all go if one never gets healthy", function()
    local sandbox, closed = require "sbx.sandbox", 0
    local watcher = {
      on_close = function()
        closed = closed + 1
      end,
    }
    function watcher.for_service()
      return watcher
    end
    local sick = { image = support.BASE, healthcheck = { command = "false", timeout = 0.1 } }
    local options =
      { image = support.BASE, services = { web = greeter("0.0.0.0:80", ""), sick = sick } }
    local failure = support.raised(sandbox.open_watched, options, watcher)
    support.assert_contains(failure, "the service sick was not healthy within")
    assert.is_true(closed >= 3)
  end)
end)
