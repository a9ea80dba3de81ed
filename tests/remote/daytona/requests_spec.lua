local account = require "remote.daytona.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

local LIST, AT_ONCE = "GET /api/sandbox$", { ["Retry-After"] = "0" }

describe("a request to Daytona", function()
  local service

  setup(function()
    service = daytona.serve()
  end)
  teardown(function()
    service:__close()
  end)

  -- What listing the workers raises, and how many requests that took.
  local function failure_of(fault, env)
    local provider, before = account.open(service, env), #service:requests()
    if fault then
      fault.request = LIST
      service:fail(fault)
    end
    return support.raised(provider.workers, provider), #service:requests() - before
  end

  it("has the key and the organisation, without the space around them", function()
    local env =
      { DAYTONA_API_KEY = " " .. daytona.KEY .. "\r\n", DAYTONA_ORGANIZATION_ID = "org-1" }
    env.DAYTONA_API_URL = service.url .. "/"
    assert.same({}, account.open(service, env):workers())
    assert.equal("org-1", service:requests()[1].headers["x-daytona-organization-id"])
  end)

  it("is not made with bad settings, whose values are not shown", function()
    for name, value in pairs {
      DAYTONA_API_KEY = "",
      SBX_DAYTONA_WORKER_KEY = "hunter2\nX-Other: 1",
      DAYTONA_API_URL = "http://me:hunter2@127.0.0.1/api",
      SBX_DAYTONA_PATIENCE = "long",
    } do
      local failure = support.raised(account.open, service, { [name] = value })
      assert.equal("usage", failure.code)
      support.assert_contains(failure, name)
      support.assert_lacks(failure, "hunter2")
    end
  end)

  it("is a usage error at once if the key is refused, and does not show the key", function()
    local failure, requests = failure_of(nil, { DAYTONA_API_KEY = "dtn_%wrong.key" })
    assert.same({ "usage", 1 }, { failure.code, requests })
    support.assert_contains(failure, "Daytona does not accept DAYTONA_API_KEY (GET /sandbox): ")
    support.assert_contains(failure, "Invalid credentials: Bearer [secret]")
    failure, requests = failure_of { status = 403, message = "Access denied" }
    assert.same({ "usage", 1 }, { failure.code, requests })
    support.assert_contains(failure, "does not allow this to DAYTONA_API_KEY")
  end)

  it("follows no redirect", function()
    local elsewhere = { Location = service.url .. "/sandbox" }
    local failure, requests = failure_of { status = 307, headers = elsewhere }
    assert.same({ "remote", 1 }, { failure.code, requests })
    support.assert_contains(failure, "redirect")
  end)

  it("does not go from https to a toolbox on http", function()
    local client = account.open(service, { DAYTONA_API_URL = "https://127.0.0.1:1/api" }).client
    local sandbox = require("sbx.remote.daytona.sandbox").of(client, { id = "1" })
    local failure = support.raised(sandbox.locate, sandbox, { toolboxProxyUrl = service.origin })
    support.assert_contains(failure, "the key is not sent to a toolbox at http://")
  end)

  it("is made again after a rate limit, unless the wait is past all patience", function()
    service:fail { request = LIST, times = 6, status = 429, headers = AT_ONCE }
    assert.same({}, account.open(service):workers())
    for _, header in ipairs { "Retry-After", "Retry-After-sandbox-list" } do
      local fault = { status = 429, message = "Too many", headers = { [header] = "300" } }
      local failure, requests = failure_of(fault, { SBX_DAYTONA_PATIENCE = "200" })
      assert.equal("Daytona answered GET /sandbox with 429: Too many", failure.message)
      assert.equal(1, requests)
    end
  end)

  it("is made five times if the service fails, whose words stay text", function()
    local body = "<h1>Bad\27]0;gateway\7\n\255</h1>" .. ("x"):rep(5000)
    local failure, requests = failure_of { times = 5, status = 502, body = body, headers = AT_ONCE }
    assert.same({ "remote", 5 }, { failure.code, requests })
    support.assert_contains(failure, "502: <h1>Bad\\x1b]0;gateway\\x07 \u{FFFD}</h1>")
    assert.is_true(#failure.message < 700)
  end)

  it("gives a clear error for a reply that is not Daytona's", function()
    for body, message in pairs {
      ["<html>"] = "is it Daytona's API?",
      ["null"] = "is it Daytona's API?",
      ['{"items": 1}'] = "no table 'items'",
      ['{"items": [7]}'] = "no string 'id'",
    } do
      local failure = failure_of { status = 200, body = body }
      assert.equal("remote", failure.code)
      support.assert_contains(failure, message)
    end
    local endless = '{"items": [], "nextCursor": "again"}'
    support.assert_contains(failure_of { times = 2, status = 200, body = endless }, "circle")
  end)

  describe("that breaks the OpenAPI files", function()
    local function send(path, body)
      local headers = { Authorization = "Bearer " .. daytona.KEY }
      headers["Content-Type"] = "application/json"
      sbx.http.request { url = service.origin .. path, body = body, headers = headers }
    end

    it("is noted by the stand-in", function()
      for _, case in ipairs {
        { "no such operation", "/api/sandboxes" },
        { "no query parameter size", "/api/sandbox?size=1" },
        { "201 is greater than the maximum", "/api/sandbox?limit=201" },
        { "'ttl' was unexpected", "/api/sandbox", '{"ttl": 1}' },
        { "1.5 is not of type 'integer'", "/api/sandbox", '{"ttlMinutes": 1.5}' },
        { "'name' is a required property", "/api/volumes", "{}" },
        { "parameter path is missing", "/toolbox/1/files/download" },
      } do
        send(case[2], case[3])
        support.assert_contains(service:violations()[1], case[1])
      end
    end)

    it("fails the test, as does a reply that breaks them", function()
      local other = daytona.serve()
      local provider = account.open(other)
      provider:provision(account.IMAGE, false)
      other:set_snapshot(account.IMAGE.name, "polishing")
      support.raised(provider.provision, provider, account.IMAGE, false)
      support.assert_contains(support.raised(other.__close, other), "the reply at /state")
    end)
  end)
end)
