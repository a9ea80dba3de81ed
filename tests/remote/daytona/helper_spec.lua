local account = require "remote.daytona.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

describe("a helper on Daytona", function()
  local service, helper

  setup(function()
    service = daytona.serve()
    helper = account.open(service):helper()
  end)
  teardown(function()
    service:__close()
  end)

  it("needs no snapshot, makes the vault, and has a time to live", function()
    local sent = service:requests("POST /api/sandbox$")[1].body
    assert.same(
      { nil, 30, "/vault" },
      { sent.snapshot, sent.ttlMinutes, sent.volumes[1].mountPath }
    )
    assert.same({ name = "sbx-vault" }, service:requests("POST /api/volumes")[1].body)
  end)

  it("carries any bytes, under any name", function()
    local name, bytes = "/new/-a b'%41&=+é", support.ALL_BYTES .. "\r\n--\r\n\r\n"
    helper:put("/vault" .. name, bytes)
    assert.equal(bytes, sbx.fs.read(service.vault .. name))
    assert.equal(bytes, helper:get("/vault" .. name))
    assert.equal(bytes, helper:sh "cat /vault/new/*; echo noise >&2")
    helper:put("/tmp/empty", "")
    assert.equal("", helper:get "/tmp/empty")
    assert.equal("end", helper:sh(("#"):rep(300000) .. "\nprintf end"))
  end)

  it("raises for a missing file, a script that fails, and too much output", function()
    local missing = support.raised(helper.get, helper, "/vault/none")
    assert.equal("remote: cannot read /vault/none: file not found", missing.code .. ": " .. missing)
    local failed = support.raised(helper.sh, helper, "echo out; printf 'no\\033[2J' >&2; exit 3")
    assert.equal("the helper's script exited with 3: no\\x1b[2J", failed.message)
    assert.equal(16 << 20, #helper:sh "head -c 16777216 /dev/zero")
    local long = support.raised(helper.sh, helper, "head -c 16777217 /dev/zero")
    support.assert_contains(long, "over 16777216 bytes")
    assert.equal("1\n", helper:sh "ls /tmp/sbx-*.out | wc -l")
  end)

  it("runs a script once, whether the request or its reply is lost", function()
    service:fail { request = "/exec$", status = 502, headers = { ["Retry-After"] = "0" } }
    service:fail { request = "/exec$", nth = 2, late = true }
    helper:sh "echo ran >> /tmp/runs"
    assert.equal("ran\n", helper:get "/tmp/runs")
  end)

  describe("finds the stand-in's volume to be object storage, which", function()
    local function refusal(script)
      sbx.fs.write(service.vault .. "/object", "old")
      local failure = support.raised(helper.sh, helper, "cd /vault; " .. script)
      assert.equal("old", sbx.fs.read(service.vault .. "/object"))
      return failure
    end

    for action, script in pairs {
      ["append"] = "echo more >> object",
      ["change in place"] = "printf x | dd of=object conv=notrunc",
      ["rename"] = "mv object other",
      ["link"] = "ln object other",
      ["change of mode"] = "chmod 755 object",
    } do
      it("allows no " .. action, function()
        support.assert_contains(refusal(script), "Operation not permitted")
      end)
    end

    it("allows no lock", function()
      support.assert_contains(refusal "flock object true", "No locks available")
      local lock = "import fcntl; fcntl.lockf(open('object'), fcntl.LOCK_SH)"
      support.assert_contains(refusal(('python3 -Ic "%s"'):format(lock)), "No locks available")
    end)

    it("shows a new content only once it is whole", function()
      sbx.fs.write(service.vault .. "/object", "old")
      local script = [[python3 -Ic "with open('/vault/object', 'wb', 0) as file:
        file.write(b'new'); print(open('/vault/object').read())"; cat /vault/object]]
      assert.equal("old\nnew", helper:sh(script))
    end)
  end)

  it("goes when it is closed, or else by itself", function()
    helper:__close()
    account.await_none(service)

    local _ = account.open(service):helper()
    assert.equal(1, #service:requests "POST /api/volumes")
    service:skip(29 * 60)
    assert.equal(1, #service:sandboxes "helper")
    service:skip(60)
    assert.same({}, service:sandboxes())
  end)

  it("takes the volume that someone else has just made", function()
    service:fail { request = "by-name", status = 404 }
    local second <close> = account.open(service):helper()
    assert.equal(2, #service:requests "POST /api/volumes")
    assert.equal("new", second:get "/vault/object")
  end)

  it("has the volume that is named", function()
    local other <close> = account.open(service, {}, { volume = "other" }):helper()
    assert.equal("", other:sh "ls /vault")
  end)
end)
