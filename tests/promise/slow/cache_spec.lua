-- The first release and today's build on one cache of the local engine.
local release = require "promise.release"
local sites = require "support.site"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local SCRIPT = [[
  local sbx = require "sbx"
  local image = sbx.image %s
  local box = sbx.sandbox { image = image }
  sbx.log("ready %%s", image.id)
  while arg[1] and not sbx.fs.kind(arg[1]) do sbx.sleep(0.05) end
  assert(box:exec("tail /bin/cat").ok and sbx.sandbox({ image = image }):exec("cat /bin/sh").ok)]]

describe("a cache that the first release has used", function()
  it("is converted once that release has let go of it, and still serves both", function()
    local site <close> = sites.new "local"
    site:write("use.lua", SCRIPT:format(sites.recipe()))
    local function start_released(...)
      return support.background({ release.PROGRAM, ... }, { cwd = site.path, env = site.env })
    end
    local function today()
      local result = site:run { "use.lua" }
      assert.equal(0, result.code, result.stderr)
      return result.stderr
    end

    local old <close> = start_released("use.lua", "finish")
    local id = old:await "^ready (%S+)"
    assert.equal(("ready %s\n"):format(id), today())
    site:write("finish", "")
    assert.equal(0, (old:wait()))

    contains(today(), "Converted 1 cached image of an earlier sbx-lua to shared layers")
    assert.equal("1\n", site:sh "find cache -name tail | wc -l")

    for _, arguments in ipairs { { "use.lua" }, { "clean", "--images" } } do
      lacks(today(), "Converted")
      local again <close> = start_released(table.unpack(arguments))
      assert.equal(0, (again:wait()))
    end
    assert.equal(0, site:run({ "clean", "--images" }).code)
    assert.equal("", site:sh "find cache -name tail")
  end)
end)
