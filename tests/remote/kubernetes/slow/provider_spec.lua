-- The provider by itself, with a small image and workers that are shell scripts.
local sbx = require "sbx"
local support = require "support"
local tenant = require "remote.kubernetes.tenant"

local contains = support.assert_contains

-- Each build of it differs.
local function image(name)
  return ([[
    local image = {
      name = %q,
      dockerfile = "FROM " .. BASE.from .. "\nRUN head -c 16 /dev/urandom > /built\n",
      size = { cpus = 1, memory = 64 << 20, disk = 64 << 20 },
    }
  ]]):format(name)
end

-- Starts workers that run `script`, with their number as $0, and gives the failures.
local function start(user, script, fields, at_once)
  return user:script(image "sbx-test-worker" .. ([[
    local provider = open { workers_at_once = %d }
    provider:provision(image, false)
    local _ <close> = provider:helper()
    local crew = { run = "run", command = { "sh", "-c", %q }, image = image, secrets = {} }
    crew.numbers, crew.ttl, crew.keep = { 1 }, 600, false
    for name, value in pairs { %s } do crew[name] = value end
    return select(2, next(provider:start(crew))) or false
  ]]):format(at_once or 4, script, fields or ""))
end

local function in_vault(user, script)
  return user:script(("local h <close> = open({}):helper() return h:sh(%q)"):format(script))
end

local function workers(user)
  return user:script "return sbx.json.array(open({}):workers())"
end

describe("the workers' image", function()
  it("is built once by two at once, reused, rebuilt by force and removed", function()
    local one <close>, name = tenant.new(), "sbx-test-" .. sbx.uuid()
    local other <close> = tenant.new()
    local function provision(user, force)
      return {
        user:script(image(name) .. ([[
        local provider = open {}
        return provider:provision(image, %s), provider.provisioned[image.name].reference
      ]]):format(force)),
      }
    end
    local both = sbx.parallel({ one, other }, 2, function(user)
      return provision(user, false)
    end)
    local reference = both[1][2]
    assert.is_true(both[1][1] or both[2][1])
    assert.equal(reference, both[2][2])
    assert.same({ false, reference }, provision(one, false))
    local forced = provision(one, true)
    assert.is_true(forced[1])
    assert.not_equal(reference, forced[2])

    in_vault(one, "echo kept > /vault/file")
    local twice = "return open({}):deprovision(image), open({}):deprovision(image)"
    assert.same({ true, false }, { one:script(image(name) .. twice) })
    one.env.SBX_REGISTRY = ""
    assert.equal("kept\n", in_vault(one, "cat /vault/file"))
  end)
end)

describe("a helper", function()
  it("carries any bytes, and never takes a part for the whole", function()
    local user <close> = tenant.new()
    local real = sbx.host.exec({ "sh", "-c", "command -v kubectl" }).stdout:match "[^\n]*"
    local lossy = ([[#!/bin/sh
      case $1-$(cat fault) in
      exec-input) head -c 1000 | %s "$@" ;;
      exec-output) %s "$@" | head -c 3000000 ;;
      exec-silence) %s "$@" | head -c 1000 | { case $* in *tail*) ;; *) cat ;; esac; } ;;
      *) exec %s "$@" ;;
      esac]]):gsub("%%s", real)
    sbx.tree({ fault = "" }):write("bin/kubectl", lossy, tonumber("755", 8)):save(user.path)
    user.env.PATH = user.path .. "/bin:" .. os.getenv "PATH"

    local seen = user:script [[
      local helper <close>, seen = open({}):helper(), {}
      local path, bytes = "/vault/a b/$(x)'", assert(io.open "/dev/urandom"):read(17 << 20)
      local function failure(...) return tostring(select(2, pcall(...))) end
      helper:put(path, bytes)
      helper:put("/vault/empty", "")
      seen.whole = helper:get(path) == bytes and helper:get "/vault/empty" == ""
      seen.missing = failure(helper.get, helper, "/vault/missing")
      seen.failing = failure(helper.sh, helper, "echo because >&2; exit 127")
      seen.long = failure(helper.sh, helper, "cat /vault/*/*")
      sbx.fs.write("fault", "input")
      seen.input = failure(helper.put, helper, path, ("x"):rep(2000))
      sbx.fs.write("fault", "output")
      seen.mended = helper:get(path) == bytes
      sbx.fs.write("fault", "silence")
      seen.silence = failure(helper.get, helper, path)
      return seen
    ]]
    assert.is_true(seen.whole)
    assert.is_true(seen.mended)
    contains(seen.missing, "No such file")
    contains(seen.failing, "because")
    contains(seen.long, "over 16MiB")
    contains(seen.input, "what was sent was cut off")
    contains(seen.silence, "answer was cut off")
    user:await_empty()
  end)

  it("is given another image when the vault's has gone", function()
    local user <close> = tenant.new()
    user:remote(
      0,
      { "status", "--vault-class=host", "--vault-size=1g", "--vault-access=ReadWriteOnce" }
    )
    local claim = sbx.json.decode(user:kubectl("get", "pvc/sbx-vault", "--output=json")).spec
    assert.same(
      { "host", "1073741824", "ReadWriteOnce" },
      { claim.storageClassName, claim.resources.requests.storage, claim.accessModes[1] }
    )
    local registry = user.env.SBX_REGISTRY
    local gone = ("sbx-helper-image=%s/gone:1"):format(registry:match "//([^/]*)")
    user:kubectl("annotate", "--overwrite", "pvc/sbx-vault", gone)

    user.env.SBX_REGISTRY = ""
    contains(user:remote(2, { "status" }).stderr, "give --registry")
    contains(user:remote(2, { "status", "--vault-class", "other" }).stderr, "storage class 'host'")
    contains(user:remote(0, { "status", "--registry", registry }).stdout, "Nothing to show")
    user:await_empty()
  end)
end)

describe("a crew", function()
  it("has its numbers, retries a failure, and ends at its time to live", function()
    local user <close> = tenant.new()
    local script = [[
      echo "$0 \$(HOME) $$" | sed 's/ [0-9]*$//' >> /vault/ran
      case $0 in
      4) exec sleep 600 ;;
      9) [ -e /vault/again ] || { touch /vault/again; exit 75; } ;;
      esac]]
    assert.is_false(start(user, script, "numbers = { 2, 4, 5, 9, 100000 }, ttl = 5", 5))
    user:await_empty()
    local expected = ("2 4 5 9 9 100000 "):gsub(" ", " $(HOME)\n")
    assert.equal(expected, in_vault(user, "sort -n /vault/ran"))
  end)

  it("replaces a deleted or evicted worker once it has ended, at no cost to its retries", function()
    local user <close> = tenant.new()
    local script = [[
      trap 'sleep 2; echo ended >> /vault/lives; exit 130' TERM
      echo began >> /vault/lives; echo ready; sleep 600 & wait]]
    assert.is_false(start(user, script))
    local first = user:running_worker(0)
    user:await_log(first, "ready")
    user:kubectl("delete", first)

    local second = user:running_worker(0)
    user:await_log(second, "ready")
    local name = second:match "/(.*)"
    local eviction = { apiVersion = "policy/v1", kind = "Eviction", metadata = { name = name } }
    sbx.fs.write(user.path .. "/eviction", sbx.json.encode(eviction))
    local path = ("/api/v1/namespaces/%s/pods/%s/eviction"):format(user.namespace, name)
    user:kubectl("create", "--raw", path, "--filename", user.path .. "/eviction")
    user:kubectl("wait", "--for=delete", "--timeout=5m", second)
    assert.equal(1, #workers(user))

    local third = user:running_worker(0)
    user:await_log(third, "ready")
    local failures = ".metadata.annotations.batch\\.kubernetes\\.io/job-index-failure-count"
    assert.equal("0", user:kubectl("get", third, ("-o=jsonpath={%s}"):format(failures)))
    local lives = user:kubectl("exec", third, "--", "cat", "/vault/lives")
    assert.equal("began\nended\nbegan\nended\nbegan\n", lives)

    user:kubectl("delete", third, "--wait=false")
    user:script "open({}):stop 'run'"
    assert.same({}, user:objects_of_runs())
  end)

  it("queues a hundred thousand, beside another launch of the run", function()
    local user <close> = tenant.new()
    local all_but_thirds = [[numbers = (function()
      local numbers = {}
      for number = 1, 100000 do numbers[#numbers + 1] = number % 3 > 0 and number or nil end
      return numbers
    end)()]]
    assert.is_false(start(user, "[ $0 = 1 ] || { echo at $0; exec sleep 600; }", all_but_thirds, 1))
    user:await_log(user:running_worker(1), "at 2")
    assert.is_false(start(user, "sleep 600", "numbers = { 3, 6 }"))

    local summary = [[
      local all, remarks = open({}):workers(), {}
      for _, worker in ipairs(all) do remarks[worker.number] = worker.remark or "at work" end
      return #all, remarks[1] or false, remarks[2], remarks[100000], remarks[6] ~= nil
    ]]
    assert.same({ 66668, false, "at work", "queued", true }, { user:script(summary) })
    user:script "open({}):stop 'run'"
    assert.same({}, user:objects_of_runs())
  end)

  it("says why it cannot start, or is waiting", function()
    local user <close> = tenant.new()
    contains(start(user, "true", "keep = true, numbers = { 1, 2 }", 1), "--workers-at-once 2")
    contains(start(user, "true", "secrets = { KEY = '\\xff' }"), "UTF-8, and KEY is not")
    local function sized(bytes)
      return ("image = { name = image.name, size = { cpus = 1, memory = %d, disk = 1 } }"):format(
        bytes
      )
    end
    assert.is_false(start(user, "true", sized(1 << 45)))
    contains(workers(user)[1].remark, "Insufficient memory")
    user:script "open({}):stop 'run'"

    local limits = { { type = "Pod", max = { memory = "1Gi" } } }
    local range = { apiVersion = "v1", kind = "LimitRange", metadata = { name = "small" } }
    range.spec = { limits = limits }
    sbx.fs.write(user.path .. "/range", sbx.json.encode(range))
    user:kubectl("create", "--filename", user.path .. "/range")
    contains(start(user, "true", sized(2 << 30)), "maximum memory usage per Pod is 1Gi")
    assert.same({}, user:objects_of_runs())
  end)
end)
