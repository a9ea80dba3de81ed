-- The local engine's images, in a cache of their own.
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local NOTE = [[{ dockerfile = "FROM scratch\nCOPY note /", context = sbx.tree { note = "kept" } }]]

describe("a local image", function()
  local cache

  before_each(function()
    cache = support.folder()
  end)

  after_each(function()
    local _ <close> = cache
  end)

  local function script(source)
    local env = { SBX_ENGINE = "local", XDG_CACHE_HOME = cache.path, DOCKER_CONFIG = cache.path }
    return support.script(source, { env = env, unset = { "SSL_CERT_FILE" } })
  end

  local function images()
    return sbx.fs.list(cache.path .. "/sbx-lua/local/images")
  end

  it("is built once, and then found by its identity", function()
    local source = ("io.write(sbx.sandbox { image = %s }:read '/note')"):format(NOTE)
    local first, second = script(source), script(source)
    assert.same({ "kept", "kept" }, { first.stdout, second.stdout }, first.stderr)
    contains(first.stderr, "Building")
    support.assert_lacks(second.stderr, "Building")
  end)

  it("goes with an ephemeral run", function()
    local source = "sbx.configure { ephemeral = true }; sbx.sandbox { image = %s }"
    assert.equal(0, script(source:format(NOTE)).code)
    assert.same({}, images())
    assert.same({}, sbx.fs.list(cache.path .. "/sbx-lua/local/storage/overlay/l"))
  end)

  it("that fails to build shows the log's end, and leaves nothing", function()
    local result = script [[sbx.image { dockerfile = "FROM scratch\nCOPY absent /" }]]
    contains(result.stderr, "The log ends")
    contains(result.stderr, "absent")
    assert.same({}, images())
    assert.same({}, sbx.fs.list(cache.path .. "/sbx-lua/local/work"))
  end)

  it("has the name that the first release gave it, unless that lost its platform", function()
    local function name_with(argument)
      local source = 'print(sbx.image({ dockerfile = "FROM scratch\\nARG %s" }).name)'
      return assert(script(source:format(argument)).stdout:match ":(%x+)")
    end
    assert.equal("2c169477ea7cb919349fc7cc6413d044", name_with "A")
    assert.not_equal("5906fcc7bb23d51718704cf8f2f99628", name_with "TARGETARCH")
  end)

  it("is refused by name for what buildah would get wrong", function()
    for source, expected in pairs {
      ["FROM scratch\nCOPY --link a b"] = "COPY --link in line 2 of the Dockerfile needs BuildKit",
      ["FROM scratch\nADD https://a.invalid/a.git#v1 /"] = "ADD of a Git repository in line 2",
      ["# syntax=other/frontend\nFROM scratch\nINCLUDE a"] = "# syntax=other/frontend of",
      ["FROM --platform=linux/s390x scratch"] = "line 1 of the Dockerfile: it is for linux/s390x",
      ["# escape=`\nFROM scratch\nENV A=C:\\b"] = "line 3 of the Dockerfile: with # escape=`",
      ["FROM scratch\nENV A=b\\\\\nUSER 1"] = "it ends in two escape characters",
      ["FROM scratch\nCOPY a <<END /\nEND"] = "COPY takes either here-documents or files",
      ["FROM scratch\nONBUILD RUN <<END\nEND"] = "a here-document in ONBUILD needs BuildKit",
    } do
      local call = "sbx.image { dockerfile = %q, third_party = true }"
      contains(script(call:format(source)).stderr, expected)
    end
  end)

  it("of the script's own is left to buildah, which may know a newer flag", function()
    local result = script [[sbx.image { dockerfile = "FROM scratch\nCOPY --link absent /" }]]
    contains(result.stderr, "the build failed")
    contains(result.stderr, "COPY --link in line 2 of the Dockerfile needs BuildKit")
    assert.is_true(script([[sbx.image { dockerfile = "# syntax=a/b\nFROM scratch\nENV A=1" }]]).ok)
  end)
end)
