-- Every wait for Daytona ends. These sit each one out.
local account = require "remote.daytona.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

local crew = account.crew
local HASTY = { SBX_DAYTONA_PATIENCE = "3" }

describe("patience with Daytona", function()
  it("ends for a build that stalls, which force then replaces", function()
    local service <close> = daytona.serve { builds = { "stalls" } }
    local provider = account.open(service, { SBX_DAYTONA_PATIENCE = "1" })
    local failure = support.raised(provider.provision, provider, account.IMAGE, false)
    support.assert_contains(failure, "is still building after 6s")
    assert.is_true(provider:provision(account.IMAGE, true))
  end)

  it("ends for each way in which a worker can stall", function()
    local fates = { ["2"] = "stalls", ["3"] = "has no engine", ["4"] = "sticks" }
    local service <close>, provider = account.provisioned({ workers = fates }, HASTY)
    local failures = provider:start(crew("sleep infinity", { numbers = { 1, 2, 3, 4 } }))
    assert.is_nil(failures[1])
    assert.equal("the sandbox is still pending_build after 3s", failures[2])
    assert.equal(
      "Docker Engine did not start in the sandbox: this sandbox cannot run an engine",
      failures[3]
    )
    support.assert_contains(failures[4], "it may stay until its time to live is over")
    assert.equal(2, #service:sandboxes())

    local failure = support.raised(provider.stop, provider, "brave-otter")
    support.assert_contains(failure, "1 worker of brave-otter may be left")
    support.assert_contains(failure, "state change in progress")
    assert.equal(1, #service:sandboxes())
    service:skip(60)
    assert.same({}, service:sandboxes())
  end)

  it("ends for a create that is never answered, whose sandbox is found by its name", function()
    local service <close>, provider = account.provisioned(nil, HASTY)
    service:fail { request = "POST /api/sandbox$", late = true, hangs = true, times = 9 }
    support.assert_contains(provider:start(crew "true")[1], "did not answer POST /sandbox")
    assert.same({}, service:sandboxes())
    assert.is_true(#service:requests "DELETE /api/sandbox/brave%-otter%-1%-" > 0)
  end)

  it("ends for a helper's script, and the helper outlives its first time to live", function()
    local service <close>, provider = account.provisioned(nil, HASTY)
    local helper <close> = provider:helper()
    service:skip(50)
    local failure = support.raised(helper.sh, helper, "echo $$ > /tmp/pid; exec sleep 1000")
    assert.equal("the helper's script is still running after 3s", failure.message)
    service:skip(30)
    assert.equal("", helper:sh 'cat "/proc/$(cat /tmp/pid)/cmdline" || true')
  end)

  it("lasts for as long as Retry-After asks, and through a broken connection", function()
    local service <close> = daytona.serve()
    service:fail { request = "GET", status = 429, headers = { ["Retry-After-general"] = "3" } }
    service:fail { request = "GET", nth = 2, times = 2 }
    assert.same({}, account.open(service):workers())
    local requests = service:requests()
    assert.equal(4, #requests)
    assert.is_true(requests[2].at - requests[1].at >= 3)
  end)

  it("lets a worker remove itself though Daytona fails at first", function()
    local service <close>, provider = account.provisioned()
    service:fail { request = "DELETE", status = 409 }
    service:fail { request = "DELETE", nth = 2, status = 503 }
    assert.same({}, provider:start(crew "true"))
    account.await_none(service)
    assert.equal(3, #service:requests "DELETE")
  end)

  it("lasts for fifty workers", function()
    local service <close>, provider = account.provisioned { page = 7 }
    local numbers = {}
    for number = 1, 50 do
      numbers[number] = number
    end
    assert.same(
      {},
      provider:start(crew('echo > "/vault/$1"; sleep infinity', { numbers = numbers }))
    )
    assert.equal(50, #provider:workers())
    support.eventually(function()
      return #sbx.fs.list(service.vault) == 50
    end)
    provider:stop "brave-otter"
    assert.same({}, service:sandboxes())
  end)
end)
