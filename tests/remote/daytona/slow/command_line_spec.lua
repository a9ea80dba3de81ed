-- What only Daytona can do to `sbx-lua remote`.
local account = require "remote.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

local function user_with(ids, options)
  return account.new({ ["quiz.lua"] = account.quiz(ids) }, options)
end

describe("sbx-lua remote on Daytona", function()
  it("exits with 2 for a key that is missing or refused, and for a bad volume", function()
    local user <close> = account.new()
    support.assert_contains(user:remote(2, { "status", "--volume", "../x" }).stderr, "--volume")
    user.env.DAYTONA_API_KEY = ""
    support.assert_contains(user:remote(2, { "status" }).stderr, "set DAYTONA_API_KEY")
    assert.same({}, user.service:requests())

    user.env.DAYTONA_API_KEY = "dtn_revoked"
    local said = user:remote(2, { "status" }).stderr
    support.assert_contains(said, "does not accept DAYTONA_API_KEY")
    support.assert_lacks(said, "dtn_revoked")
  end)

  it("provisions in the region and at the size that are asked for", function()
    local user <close> = account.new(nil, { builds = { "fails" } })
    user.env.DAYTONA_TARGET = "eu"
    local line = { "provision", "--worker-cpus", "0.5", "--worker-memory", "8g" }
    local said = user:remote(1, line).stderr
    assert.matches("sbx%-lua: Daytona could not build sbx%-worker%-%x+: exit code 100\n$", said)
    support.assert_contains(user:remote(0, line).stdout, "Built")
    support.assert_contains(user:remote(0, line).stdout, "Found")
    local sent = user.service:requests("POST /api/snapshots$")[2].body
    assert.same({ "eu", 1, 8, 10 }, { sent.regionId, sent.cpu, sent.memory, sent.disk })

    user:remote(0, { "status" })
    assert.equal("eu", user.service:requests("POST /api/sandbox$")[1].body.target)
  end)

  it("reads the vault after deprovision, and keeps each volume's runs apart", function()
    local user <close> = user_with { "a" }
    local id = user:launch { "quiz.lua", "--volume", "mine" }
    user:await_workers()
    user:remote(0, { "deprovision" })
    assert.same({}, user.service:snapshots())
    support.assert_lacks(user:remote(0, { "status" }).stdout, id)
    user:remote(0, { "pull", "--volume", "mine" })
    assert.same({ a = "pass" }, user:pulled(id):outcomes())
    support.assert_lacks(user:pulled(id):read "logs/worker-1.log", daytona.KEY)
  end)

  it("starts what the quota allows, and the rest on resuming", function()
    local user <close> = user_with({ "held-a", "held-b", "held-c" }, { quota = 3 })
    local launch = user:remote(1, { "run", "quiz.lua" })
    assert.matches("worker %d did not start: [^\n]*Total CPU limit exceeded", launch.stderr)
    assert.equal(2, #user.service:sandboxes "worker")
    user:release()
    user:await_workers()

    local id = launch.stdout:match "%S+"
    user:remote(0, { "resume", id, "--sync" })
    assert.same({ ["held-a"] = 1, ["held-b"] = 1, ["held-c"] = 1 }, user:tries())
  end)

  it("says at Ctrl-C which workers did not start, and leaves only the others", function()
    local user <close> = user_with({ "held-a", "held-b" }, { workers = { ["2"] = "stalls" } })
    local argv = { support.PROGRAM, "remote", "run", "quiz.lua" }
    local launcher <close> = support.background(argv, { cwd = user.path, env = user.env })
    user:await_try "held-a"
    launcher:signal "INT"
    local status, output = launcher:wait()
    assert.equal(130, status)
    support.assert_contains(output, "worker 2 did not start: interrupted")
    local id = sbx.fs.list(user.service.vault .. "/runs")[1]
    support.assert_contains(output, "sbx-lua remote resume " .. id)
    support.eventually(function()
      return #user.service:sandboxes() == 1
    end)

    user.service:set { workers = {} }
    user:release()
    user:await_workers()
    user:remote(0, { "resume", id, "--sync" })
    assert.same({ ["held-a"] = "pass", ["held-b"] = "pass" }, user:pulled(id):outcomes())
  end)
end)
