local account = require "remote.daytona.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

describe("a snapshot on Daytona", function()
  local service, provider, image

  setup(function()
    service = daytona.serve()
    provider = account.open(service)
  end)
  teardown(function()
    service:__close()
  end)
  before_each(function()
    image = setmetatable({ name = "sbx-worker-" .. sbx.uuid() }, { __index = account.IMAGE })
  end)

  local function snapshot()
    return service:snapshots()[image.name]
  end

  it("is built once, with its size rounded up, and can be removed", function()
    assert.is_true(provider:provision(image, false))
    local built = snapshot()
    assert.same({ "active", 2, 2, 10 }, { built.state, built.cpu, built.mem, built.disk })
    local sent = table.remove(service:requests "POST /api/snapshots$").body
    assert.same({ dockerfileContent = image.dockerfile }, sent.buildInfo)

    assert.is_false(provider:provision(image, false))
    assert.same(built, snapshot())
    assert.is_true(provider:deprovision(image))
    assert.is_nil(snapshot())
    assert.is_false(provider:deprovision(image))
  end)

  it("is activated if it is inactive, and built again under force", function()
    provider:provision(image, false)
    local first = snapshot()
    service:set_snapshot(image.name, "inactive")
    service:fail { request = "activate", status = 400, message = "deactivation is in progress" }
    assert.is_false(provider:provision(image, false))
    assert.same(first, snapshot())

    assert.is_true(provider:provision(image, true))
    assert.equal("active", snapshot().state)
    assert.not_equal(first.id, snapshot().id)
  end)

  it("says why its build failed, and is built again the next time", function()
    service:set { builds = { "fails" } }
    local failure = support.raised(provider.provision, provider, image, false)
    assert.equal("remote", failure.code)
    assert.equal(("Daytona could not build %s: exit code 100"):format(image.name), failure.message)
    assert.is_true(provider:provision(image, false))
    for _, state in ipairs { "error", "removing" } do
      service:set_snapshot(image.name, state)
      assert.is_true(provider:provision(image, false))
      assert.equal("active", snapshot().state)
    end
  end)

  it("is built by one of two who ask at once, and the other waits", function()
    -- Neither may see the other's, however the requests interleave.
    service:fail { request = "GET .*" .. image.name, times = 4, status = 404 }
    local built = sbx.parallel({ provider, account.open(service) }, 2, function(asker)
      local result = asker:provision(image, false)
      assert.equal("active", snapshot().state)
      return result
    end)
    assert.not_equal(built[1], built[2])
  end)

  it("is waited for in a state that is new to us", function()
    provider:provision(image, false)
    local body = sbx.json.encode { id = snapshot().id, state = "polishing" }
    service:fail { request = "GET .*" .. image.name, times = 3, status = 200, body = body }
    assert.is_false(provider:provision(image, false))
    assert.equal("active", snapshot().state)
  end)
end)
