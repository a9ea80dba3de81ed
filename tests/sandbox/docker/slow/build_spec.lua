-- Building images: identity, sharing, interruption, and what a build is lent by the host.
local builds = require "sandbox.docker.builds"
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks
local build_script, dockerfile = builds.script, builds.dockerfile

describe("a build", function()
  before_each(builds.renew_label)
  after_each(builds.remove_images)

  it("is named by its content, however the Dockerfile was saved", function()
    local source = dockerfile "ARG A\nCOPY file /"
    local function name_of(text, content, argument)
      return sbx.image({
        dockerfile = text,
        context = sbx.tree { file = content },
        args = { A = argument },
      }).name
    end
    local name = name_of(source, "one", 1)
    assert.equal(name, name_of("\u{FEFF}" .. source:gsub("\n", "\r\n"), "one", 1))
    assert.not_equal(name, name_of(source, "two", 1))
    assert.not_equal(name, name_of(source, "one", 2))
    assert.not_equal(name, name_of(source .. "ENV B=1", "one", 1))
  end)

  it("follows its base, which a user can map to another", function()
    local stand_in = sbx.image { dockerfile = dockerfile "ENV STAND_IN=yes" }
    local function with_base(name)
      local source = [[
        sbx.configure { base_images = { ["example.invalid/base:1"] = %q } }
        local dockerfile = "ARG BASE=example.invalid/base:1\nFROM $BASE\nLABEL %s"
        local image = sbx.image { dockerfile = dockerfile }
        print(image.name, image.bases[1].origin, image.bases[1].id)]]
      return support.script(source:format(name, builds.label)).stdout
    end
    local mapped = with_base(stand_in.name)
    contains(mapped, "\tmapped\t" .. stand_in.id)
    assert.not_equal(mapped:match "%S+", with_base(sbx.image(support.BASE).name):match "%S+")
  end)

  it("happens once, though many tasks in two processes want it at once", function()
    local source = ("sbx.parallel({ 1, 2, 3 }, 3, function() %s end)"):format(
      build_script "RUN sleep 1"
    )
    local results = sbx.parallel({ 1, 2 }, 2, function()
      return support.script(source)
    end)
    assert.is_true(results[1].ok and results[2].ok)
    assert.equal(1, select(2, (results[1].stderr .. results[2].stderr):gsub("Building", "")))
  end)

  it("that is interrupted leaves no container", function()
    local folder <close> =
      support.folder { ["build.lua"] = support.with_preamble(build_script "RUN sleep 600") }
    local run <close> = support.background { support.PROGRAM, folder.path .. "/build.lua" }
    support.eventually(function()
      local commands = docker.run(
        "ps",
        "--no-trunc",
        "--filter",
        "label=" .. builds.label,
        "--format",
        "{{.Command}}"
      )
      return table.concat(commands):find "sleep 600"
    end)
    run:signal "INT"
    assert.equal(130, (run:wait()))
    assert.same({}, docker.containers(builds.label))
  end)

  describe("in an ephemeral run", function()
    local EPHEMERAL = "sbx.configure { ephemeral = true }"

    it("leaves no image and no cache, of any stage", function()
      local stages = "RUN echo one > /one\n" .. dockerfile "COPY --from=0 /one /"
      local result =
        support.script(build_script(stages, EPHEMERAL, "sbx.sandbox { image = image }"))
      assert(result.ok, result.stderr)
      assert.same({}, builds.images())
      assert.is_true(docker.has_image(sbx.image(support.BASE).name))
    end)

    it("leaves no cache when it fails", function()
      contains(
        support.script(build_script("RUN true\nRUN false", EPHEMERAL)).stderr,
        "build failed"
      )
      assert.same({}, builds.images())
    end)

    it("is kept if an ordinary run made it", function()
      local name = support.script(build_script("", "", "print(image.name)")).stdout:match "%S+"
      assert(support.script(build_script("", EPHEMERAL)).ok)
      assert.is_true(docker.has_image(name))
    end)

    it("stays while another run uses it, and goes with the last", function()
      local waits = build_script("", EPHEMERAL, "sbx.log('ready ' .. image.name); sbx.sleep(600)")
      local folder <close> = support.folder { ["waits.lua"] = support.with_preamble(waits) }
      local maker <close> = support.background { support.PROGRAM, folder.path .. "/waits.lua" }
      local name = maker:await "^ready (.*)"
      local user <close> = support.background { support.PROGRAM, folder.path .. "/waits.lua" }
      user:await "^ready"
      for _, run in ipairs { maker, user } do
        assert.is_true(docker.has_image(name))
        run:signal "INT"
        run:wait()
      end
      assert.same({}, builds.images())
    end)
  end)

  describe("on a company's network", function()
    local CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQ29tcGFueQ==\n-----END CERTIFICATE-----\n"

    it("gets the proxy, the indexes and the certificates, and keeps no credential", function()
      local home <close> = support.folder {
        ["bundle.pem"] = CERTIFICATE
          .. "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n",
        [".npmrc"] = "fund=false\r\nregistry = https://npm.example.invalid/\r\n",
      }
      local env = {
        HOME = home.path,
        XDG_CACHE_HOME = home.path,
        SSL_CERT_FILE = home.path .. "/bundle.pem",
        https_proxy = "http://me:hunter2@proxy.example.invalid:3128",
        PIP_INDEX_URL = "https://me:hunter2'$x@pypi.example.invalid/simple",
      }
      local steps = [[
RUN echo "$https_proxy $PIP_INDEX_URL $NPM_CONFIG_REGISTRY" | sha256sum > /seen
RUN ["sh", "-c", "echo \"$UV_DEFAULT_INDEX\" | sha256sum >> /seen; cat $PIP_CERT >> /seen"] ]]
      local look = [[
        local box <close> = sbx.sandbox { image = image }
        print(image.name); io.write(box:read "/seen", box:exec("env; cat /.sbx/*.pem").stdout)]]
      local unset =
        { "NPM_CONFIG_REGISTRY", "npm_config_registry", "UV_DEFAULT_INDEX", "UV_INDEX_URL" }
      local result = support.script(build_script(steps, "", look), { env = env, unset = unset })
      assert(result.ok, result.stderr)

      local first = ("%s %s https://npm.example.invalid/\n"):format(
        env.https_proxy,
        env.PIP_INDEX_URL
      )
      local seen = ("%s  -\n%s  -\n%s"):format(
        sbx.sha256(first),
        sbx.sha256(env.PIP_INDEX_URL .. "\n"),
        CERTIFICATE
      )
      contains(result.stdout, seen)
      lacks(result.stdout, "hunter2")
      lacks(result.stdout, "example.invalid")
      lacks(table.concat(docker.run("history", "--no-trunc", result.stdout:match "%S+")), "hunter2")
      lacks(table.concat(docker.run("inspect", table.unpack(builds.images()))), "hunter2")
    end)
  end)

  it("of a third party that fails says how to lend it a password", function()
    local source = "sbx.image { dockerfile = %q, third_party = true }"
    local env = { PIP_INDEX_URL = "https://me:hunter2@example.invalid", SBX_LEND_PASSWORDS = "" }
    local needs_password = source:format(dockerfile "RUN echo $PIP_INDEX_URL | grep -q @")
    local refused = support.script(needs_password, { env = env })
    contains(refused.stderr, "not given the password in PIP_INDEX_URL")
    contains(refused.stderr, "--lend-passwords")
    lacks(refused.stderr, "hunter2")
    env.SBX_LEND_PASSWORDS = "1"
    assert.is_true(support.script(needs_password, { env = env }).ok)
  end)

  it("of a layer over a third party's image shows its ONBUILD steps no password", function()
    local source = [[
      local images = require("sbx.run.images").new { suite = {}, script = "suite.lua" }
      local base = sbx.image { dockerfile = %q, third_party = true }
      io.write(sbx.sandbox({ image = images:extend(base, "ENV A=1", "a layer") }):read "/seen")]]
    local env = {
      https_proxy = "http://me:hunter2@proxy.invalid",
      PIP_INDEX_URL = "https://me:hunter2@example.invalid",
    }
    local result =
      support.script(source:format(dockerfile "ONBUILD RUN env > /seen"), { env = env })
    contains(result.stdout, "https_proxy=http://proxy.invalid")
    lacks(result.stdout, "hunter2")
  end)

  it("of the script's own is lent no password if a third party's image is under it", function()
    local source = [[
      local image = sbx.image { dockerfile = %q, third_party = true }
      for _, step in ipairs { "ENV A=1", "RUN env > /seen" } do
        image = sbx.image { dockerfile = ("FROM %%s\n%%s"):format(image.name, step) }
      end
      io.write(sbx.sandbox({ image = image }):read "/seen")]]
    local env = { PIP_INDEX_URL = "https://me:hunter2@example.invalid" }
    local result = support.script(source:format(dockerfile()), { env = env })
    contains(result.stdout, "PIP_INDEX_URL=https://example.invalid")
    lacks(result.stdout, "hunter2")
  end)
end)
