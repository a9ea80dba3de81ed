local account = require "remote.daytona.account"
local daytona = require "support.daytona"
local sbx = require "sbx"
local support = require "support"

local crew = account.crew
local CREATE, AT_ONCE = "POST /api/sandbox$", { ["Retry-After"] = "0" }
local STAY = "exec sleep infinity"

local function numbers(count)
  local list = {}
  for number = 1, count do
    list[number] = number
  end
  return list
end

local function names(presences)
  local list = {}
  for position, presence in ipairs(presences) do
    list[position] = presence.run .. "/" .. presence.number
  end
  table.sort(list)
  return table.concat(list, " ")
end

local function await_file(service, name)
  return support.eventually(function()
    return sbx.fs.read(service.vault .. "/" .. name)
  end)
end

describe("workers on Daytona", function()
  it("run the command with their number, and then remove themselves", function()
    local env = { SBX_DAYTONA_WORKER_KEY = daytona.WORKER_KEY, DAYTONA_ORGANIZATION_ID = "org-1" }
    local service <close>, provider = account.provisioned(nil, env)
    local script = [[until [ -e /vault/go ]; do sleep 0.05; done
      echo "it's $1" > "/vault/$1"; exit $(($1 - 1))]]
    assert.same({}, provider:start(crew(script, { numbers = { 1, 3 }, ttl = 61 })))
    assert.equal("brave-otter/1 brave-otter/3", names(provider:workers()))
    local sent = service:requests(CREATE)[1].body
    assert.same({ 2, 0, 0 }, { sent.ttlMinutes, sent.autoStopInterval, sent.autoDeleteInterval })

    sbx.fs.write(service.vault .. "/go", "")
    account.await_none(service)
    assert.same({ "it's 1\n", "it's 3\n" }, { await_file(service, 1), await_file(service, 3) })
    assert.same({}, provider:workers())
    local headers = service:requests("DELETE")[1].headers
    assert.equal("Bearer " .. daytona.WORKER_KEY, headers.authorization)
    assert.equal("org-1", headers["x-daytona-organization-id"])
  end)

  it("have their secrets, which are nowhere else, and not Daytona's key", function()
    local service <close>, provider = account.provisioned()
    local secrets = { TOKEN = "hunter2 '\"$(x)\n\\é" }
    local script = [[{ env; cat /proc/[0-9]*/cmdline; } > /tmp/seen; printf %s "$TOKEN" > /tmp/token
      cp /tmp/seen /tmp/token /vault]]
    assert.same({}, provider:start(crew(script, { secrets = secrets })))
    account.await_none(service)
    assert.equal(secrets.TOKEN, await_file(service, "token"))
    local seen = await_file(service, "seen")
    assert.equal(1, select(2, seen:gsub("hunter2", "")))
    support.assert_lacks(seen, daytona.KEY)
    for _, request in ipairs(service:requests()) do
      request.headers.authorization, (request.body or {}).envs = nil, nil
      support.assert_lacks(sbx.json.encode(request), "hunter2")
      support.assert_lacks(sbx.json.encode(request), daytona.KEY)
    end

    local echo = ("bad: %s in %s"):format(secrets.TOKEN, sbx.json.encode(secrets))
    service:fail { request = "execute", status = 400, message = echo }
    assert.same(
      { 'Daytona answered POST /process/execute with 400: bad: [secret] in {"TOKEN":"[secret]"}' },
      provider:start(crew(script, { secrets = secrets }))
    )
    local binary = crew(script, { secrets = { TOKEN = "\255" } })
    support.assert_contains(support.raised(provider.start, provider, binary), "TOKEN is not UTF-8")
    assert.same({}, service:sandboxes())
  end)

  it("stay until their time is up if kept, without the key, and can be started again", function()
    local service <close>, provider = account.provisioned()
    for round = 1, 2 do
      assert.same({}, provider:start(crew("echo > /vault/" .. round, { keep = true })))
      await_file(service, round)
    end
    assert.equal("brave-otter/1 brave-otter/1", names(provider:workers()))
    assert.same({}, service:requests("execute")[1].body.envs)
    service:skip(3000)
    assert.equal(2, #provider:workers())
    service:skip(600)
    assert.same({}, provider:workers())
  end)

  it("start once though replies are lost, and though Daytona limits the rate", function()
    local service <close>, provider = account.provisioned()
    service:fail { request = CREATE, status = 429, headers = AT_ONCE }
    service:fail { request = CREATE, nth = 2, late = true, status = 504, headers = AT_ONCE }
    service:fail { request = "execute", late = true, status = 502, headers = AT_ONCE }
    assert.same({}, provider:start(crew("echo ran >> /tmp/runs; echo > /vault/ran; " .. STAY)))
    await_file(service, "ran")
    assert.same({ 1, 2 }, { #service:sandboxes(), #service:requests "execute" })
    local tmp = service:sandboxes()[1].folder .. "/tmp"
    assert.equal("ran\n", sbx.fs.read(tmp .. "/runs"))
  end)

  it("that fail to start are removed and reported, and the rest run", function()
    local service <close>, provider = account.provisioned { workers = { ["2"] = "fails" } }
    assert.same(
      { [2] = "the sandbox did not start, and its state is error: the runner has no room" },
      provider:start(crew(STAY, { numbers = numbers(3) }))
    )
    assert.equal(2, #service:sandboxes())
    assert.equal("brave-otter/1 brave-otter/3", names(provider:workers()))

    service:set { toolbox = "ftp://127.0.0.1/" }
    assert.same({ "the key is not sent to a toolbox at ftp://127.0.0.1/" }, provider:start(crew ""))
    assert.equal(2, #service:sandboxes())
  end)

  it("are not asked for a thousand times once the quota is used up", function()
    local service <close>, provider = account.provisioned { quota = 2 }
    local failures, failed = provider:start(crew(STAY, { numbers = numbers(1000) })), 0
    for _, reason in pairs(failures) do
      failed = failed + 1
      support.assert_contains(reason, "Total CPU limit exceeded")
    end
    assert.same({ 998, 2 }, { failed, #provider:workers() })
    assert.is_true(#service:requests(CREATE) < 20)
    support.assert_contains(failures[1000], "not tried")
  end)

  it("are listed across pages, and stopped though the list is behind", function()
    local service <close>, provider = account.provisioned({ page = 2 }, { SBX_DAYTONA_LAG = "0.6" })
    local elsewhere = account.open(service, {}, { volume = "other" })
    elsewhere:start(crew(STAY))
    provider:start(crew(STAY, { run = "calm-heron" }))
    provider:start(crew(STAY, { numbers = { 1, 2 } }))
    assert.equal("brave-otter/1 brave-otter/2 calm-heron/1", names(provider:workers()))

    service:set { lag = 0.5 }
    provider:start(crew(STAY, { numbers = { 3 } }))
    service:fail { request = "DELETE", status = 409 }
    provider:stop "brave-otter"
    assert.equal(2, #service:sandboxes())
    service:set { lag = 0 }
    assert.equal("calm-heron/1", names(provider:workers()))
    assert.equal("brave-otter/1", names(elsewhere:workers()))
  end)

  it("that have not started by Ctrl-C are removed and reported", function()
    local service <close>, provider = account.provisioned { workers = { ["2"] = "stalls" } }
    local folder <close> = support.folder {
      ["start.lua"] = ([[
        package.path = %q
        local provider = require("sbx.remote.daytona").open {}
        local crew = require("remote.daytona.account").crew(%q, { numbers = { 1, 2 } })
        print("worker 2: " .. provider:start(crew)[2])]]):format(package.path, STAY),
    }
    local argv = { support.PROGRAM, folder.path .. "/start.lua" }
    local launcher <close> = support.background(argv, { env = service.env })
    support.eventually(function()
      return #service:sandboxes() == 2
    end)
    local waiting = provider:workers()
    table.sort(waiting, function(one, other)
      return one.number < other.number
    end)
    assert.equal("its sandbox is pending_build", waiting[2].remark)

    launcher:signal "INT"
    local status, output = launcher:wait()
    assert.equal(130, status)
    support.assert_contains(output, "worker 2: interrupted")
    for _, sandbox in ipairs(service:sandboxes()) do
      assert.equal("1", sandbox.labels["sbx.worker"])
    end
  end)
end)
