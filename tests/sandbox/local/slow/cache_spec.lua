-- What the local engine keeps of its images, and when it lets them go.
local sites = require "support.site"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

-- `build` adds steps to the site's few programs. A NOTE differs each time that it runs.
local HELPERS = [[
  local base = sbx.image(%s)
  local NOTE = "RUN cat /proc/sys/kernel/random/uuid >> /notes\n"
  local function build(steps, files, args)
    local dockerfile = ("FROM %%s\n%%s"):format(base.name, steps)
    return sbx.image { dockerfile = dockerfile, context = sbx.tree(files or {}), args = args }
  end
  local function read(image, path)
    local box <close> = sbx.sandbox { image = image }
    return assert(box:read(path))
  end
  local function filled(letter)
    return build("COPY big /", { big = letter:rep(4 << 20) })
  end
]]

describe("the local engine's cache", function()
  local site

  before_each(function()
    site = sites.new "local"
  end)

  after_each(function()
    local _ <close> = site
  end)

  local function write(name, source)
    site:write(name, support.with_preamble(HELPERS:format(sites.recipe()) .. source))
    return { name }
  end

  local function run(source)
    local result = site:run(write("script.lua", source))
    assert.equal(0, result.code, result.stderr)
    return result.stdout, result.stderr
  end

  local function ps()
    return (site:run({ "ps" }).stdout:gsub(" +", " "))
  end

  it("stores a shared layer once, and ps shows what each image alone holds", function()
    local name = run [[
      local one, other = filled "a", filled "b"
      assert(read(one, "/big"):find "^a" and read(other, "/big"):find "^b")
      io.write(one.name)]]
    assert.equal("1\n", site:sh "find cache -name tail | wc -l")
    contains(ps(), " 4.001MiB " .. name)
    assert.matches("\nshared layers in use %- %- [%d.]+MiB ", ps())
  end)

  it("keeps the steps before a change or a failure, and no password", function()
    site.env.PIP_INDEX_URL = "http://reader:sesame@127.0.0.1:9/simple"
    for _, name in ipairs { "HTTPS_PROXY", "ALL_PROXY", "all_proxy" } do
      site.env[name] = "http://reader:sesame@127.0.0.1:9"
    end
    local failure = run [[
      local _, failure = pcall(build, NOTE .. "RUN cat /notes; exit 1")
      io.write(failure.message:match "\n(%x+%-%S+)")]]
    assert.matches("\nbuild steps cached ", ps())
    local notes = run [[
      local lent = 'RUN case $PIP_INDEX_URL$HTTPS_PROXY in *ses?me*ses?me*) ;; *) exit 1; esac\n'
      io.write(read(build(NOTE .. lent), "/notes"))
      build("ARG TOKEN\nARG URL\n" .. NOTE, {}, { TOKEN = "sesame" })
      build("ARG URL\n" .. NOTE, {}, { URL = "https://me:sesame@a.invalid" })]]
    assert.equal(failure .. "\n", notes)
    assert.equal("", site:sh "grep -rl sesame cache || :")
  end)

  it("runs a step again for a change that buildah's history does not show", function()
    local seen = run [[
      local mount = "RUN --mount=target=/context cat /context/file > /seen"
      for _, value in ipairs { "1", "2" } do
        local image = build("ARG A\nENV B=$A\nCOPY file /$B", { file = "a" }, { A = value })
        io.write(read(image, "/" .. value))
        io.write(read(build(mount, { file = value }), "/seen"))
      end]]
    assert.equal("a1a2", seen)
  end)

  it("does not bring back a mirror that the host has given up", function()
    for number, mirror in ipairs { "http://old.invalid", "http://new.invalid" } do
      site.env.GOPROXY = mirror
      local steps = "ARG GOPROXY\nENV MIRROR=$GOPROXY\nRUN echo $MIRROR > /seen # " .. number
      assert.equal(mirror .. "\n", (run(("io.write(read(build(%q), '/seen'))"):format(steps))))
    end
  end)

  it("removes the first release's copy, which is read-only, with no right to override", function()
    run ""
    site.env.PROGRAM = support.PROGRAM
    local said = site:sh [[
      for image in cache/sbx-lua/local/images/*; do mkdir -m 555 "$image/root"; done
      [ "$(id -u)" != 0 ] || set -- setpriv --inh-caps -all --bounding-set -dac_override
      "$@" "$PROGRAM" clean]]
    contains(said, "Removed the old copy")
  end)

  it("builds in steps on a base that has no history", function()
    local notes = run [[
      local bare = build("ARG KEY\n" .. NOTE, {}, { KEY = "hidden" })
      local dockerfile = "FROM " .. bare.name .. "\n" .. NOTE:rep(2)
      io.write(read({ dockerfile = dockerfile }, "/notes"))]]
    assert.equal(3, select(2, notes:gsub("\n", "")))
  end)

  it("removes the least recently used images past its limit, but none that a run holds", function()
    local live <close> = site:start(write("live.lua", 'sbx.log(filled("a").name); sbx.sleep(600)'))
    local held = live:await "^(sbx%-lua/image:%x+)"
    local older, newer = run('print(filled("b").name, filled("c").name)'):match "(%S+)%s+(%S+)"
    run 'filled "b"'
    local programs = site:sh("du -sb root"):match "%d+"
    site.env.SBX_CACHE_LIMIT = tostring(programs + (14 << 20))
    local newest, said = run 'io.write(filled("d").name)'
    contains(said, "Removed 1 unused image, since the cache was over its limit")
    local listed = ps()
    lacks(listed, newer)
    for _, name in ipairs { held, older, newest } do
      contains(listed, name)
    end
    assert.equal("3\n", site:sh "find cache -name big | wc -l")

    site.env.SBX_CACHE_LIMIT = "lots"
    contains(site:run({ "script.lua" }).stderr, "SBX_CACHE_LIMIT must be a size")
  end)

  it("spares the image of a kept state", function()
    local needed = run [[
      local image = filled "a"
      local states <close> = require("sbx.sandbox.kept").new()
      states:add("key", sbx.sandbox({ image = image }):snapshot(), {})
      io.write(image.name)]]
    site.env.SBX_CACHE_LIMIT = "1"
    run 'filled "b"'
    contains(ps(), needed)
  end)

  it("keeps the layers under a sandbox whose image is closed, or built anew", function()
    local seen = run [[
      local images, name = require "sbx.sandbox.image", "sbx-lua/named:1"
      local function force(text)
        local recipe = { dockerfile = "FROM scratch\nCOPY a /", context = sbx.tree { a = text } }
        return (images.obtain_as(name, recipe, true))
      end
      local image = force "old"
      local box = sbx.sandbox { image = image }
      force "new"
      require("sbx.sandbox.image.store").release(image)
      local cleaned = sbx.host.exec { arg[-1], "clean", "--images" }
      io.write(cleaned.stderr, assert(box:read "/a"))]]
    assert.matches("a sandbox or a snapshot stands on it\nold$", seen)
    assert.equal(0, site:run({ "clean", "--images" }).code)
    assert.equal("", site:sh "find cache -name diff")
  end)
end)
