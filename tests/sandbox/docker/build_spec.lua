-- Building images: identity, sharing, failure, and what a build is lent by the host.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

describe("a build", function()
  local mark

  before_each(function()
    mark = sbx.uuid()
  end)

  local function marked_images()
    return docker.run("images", "--all", "--quiet", "--filter", "label=test=" .. mark)
  end

  after_each(function()
    docker.remove_images("test=" .. mark)
  end)

  -- A Dockerfile that no earlier test has built.
  local function dockerfile(rest)
    return ("FROM %s\nLABEL test=%s\n%s\n"):format(support.BASE.from, mark, rest or "")
  end

  local function build_script(rest, before, after)
    return ("%s local image = sbx.image { dockerfile = %q } %s"):format(
      before or "",
      dockerfile(rest),
      after or ""
    )
  end

  it("sees its listed files and its arguments, and nothing else", function()
    local folder <close> = support.folder {
      Dockerfile = dockerfile "ARG WORD=default\nCOPY . /context\nRUN echo $WORD > /word",
      ["listed.txt"] = "listed",
      ["folder/inner.txt"] = "inner",
      ["unlisted.txt"] = "unlisted",
    }
    local box <close> = sbx.sandbox {
      image = {
        dockerfile = folder.path .. "/Dockerfile",
        context = { "listed.txt", "folder", ["other/name"] = "listed.txt" },
        args = { WORD = "given" },
      },
    }
    assert.same({ "folder/inner.txt", "listed.txt", "other/name" }, box:export("/context"):paths())
    assert.equal("given\n", box:read "/word")
  end)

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
        local dockerfile = "ARG BASE=example.invalid/base:1\nFROM $BASE\nLABEL test=%s"
        local image = sbx.image { dockerfile = dockerfile }
        print(image.name, image.bases[1].origin, image.bases[1].id)]]
      return support.script(source:format(name, mark)).stdout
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

  it("that fails shows the end of its log, and leaves no container", function()
    local recipe = { dockerfile = dockerfile "RUN seq 5000; echo the real cause >&2; exit 3" }
    local failure = support.raised(sbx.image, recipe)
    assert.same({ "build_failed", "infrastructure" }, { failure.code, failure.blame })
    contains(failure, "non-zero code: 3")
    contains(failure, "the real cause")
    lacks(failure, "\n100\n")
    contains(sbx.fs.read(failure.message:match "log is in (.*)"), "\n100\n")
    assert.same({}, docker.containers("test=" .. mark))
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
        "label=test=" .. mark,
        "--format",
        "{{.Command}}"
      )
      return table.concat(commands):find "sleep 600"
    end)
    run:signal "INT"
    assert.equal(130, (run:wait()))
    assert.same({}, docker.containers("test=" .. mark))
  end)

  it("is refused for a mistake in the recipe", function()
    for expected, recipe in pairs {
      ["give either from, or dockerfile"] = {},
      ["cannot read the Dockerfile: /no/Dockerfile"] = { dockerfile = "/no/Dockerfile" },
      ["has no FROM line"] = { dockerfile = "RUN true\n" },
      ["has no ARG VERSON; did you mean 'VERSION'?"] = {
        dockerfile = dockerfile "ARG VERSION",
        args = { VERSON = 1 },
      },
      ["context: absent.txt: No such file"] = {
        dockerfile = dockerfile(),
        context = { "absent.txt" },
      },
      ["line 2 of .dockerignore: cannot read the pattern [a"] = {
        dockerfile = dockerfile(),
        context = sbx.tree { [".dockerignore"] = "secret\n[a" },
      },
      ["is not an image's name"] = { from = "two words" },
    } do
      contains(support.raised(sbx.image, recipe), expected)
    end
  end)

  describe("in an ephemeral run", function()
    local EPHEMERAL = "sbx.configure { ephemeral = true }"

    it("leaves no image and no cache, of any stage", function()
      local stages = "RUN echo one > /one\n" .. dockerfile "COPY --from=0 /one /"
      local result =
        support.script(build_script(stages, EPHEMERAL, "sbx.sandbox { image = image }"))
      assert(result.ok, result.stderr)
      assert.same({}, marked_images())
      assert.is_true(docker.has_image(sbx.image(support.BASE).name))
    end)

    it("leaves no cache when it fails", function()
      contains(
        support.script(build_script("RUN true\nRUN false", EPHEMERAL)).stderr,
        "build failed"
      )
      assert.same({}, marked_images())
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
      assert.same({}, marked_images())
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
      lacks(table.concat(docker.run("inspect", table.unpack(marked_images()))), "hunter2")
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

  it("names the author's line in the builder's complaint", function()
    local source = dockerfile "RUN <<END\ntrue\nEND\nRUN true\nCOPY alone"
    contains(support.raised(sbx.image, { dockerfile = source }), "line 7: COPY requires")
  end)

  describe("that needs BuildKit", function()
    local NEEDS_BUILDKIT = "RUN --mount=type=cache,target=/cache true"

    -- A docker program that notes its arguments, and then runs `script`.
    local function with_docker_program(script, source, env)
      local noting = '#!/bin/sh\necho "$*" >> "$0.log"\n' .. script
      local folder <close> = support.folder()
      sbx.tree():write("docker", noting, tonumber("755", 8)):save(folder.path)
      env = env or {}
      env.PATH = folder.path .. ":" .. os.getenv "PATH"
      local result = support.script(source, { env = env })
      return result, sbx.fs.read(folder.path .. "/docker.log")
    end

    it("says so where buildx is missing", function()
      local result = with_docker_program("exit 1", build_script(NEEDS_BUILDKIT))
      contains(result.stderr, "RUN --mount in line 3")
      contains(result.stderr, "needs BuildKit, and `docker buildx` is not installed")
    end)

    it("keeps an index's token out of the builder's arguments, which ps shows", function()
      local env = { CONDA_CHANNEL_ALIAS = "https://example.invalid/t/hunter2" }
      local script = 'echo "environment: $FTP_PROXY" >> "$0.log"'
      local _, calls = with_docker_program(script, build_script(NEEDS_BUILDKIT), env)
      local arguments, environment = calls:match "( build [^\n]*)\n(.*)"
      lacks(arguments, "hunter2")
      contains(environment, "hunter2")
    end)

    it("uses a private builder when ephemeral, and removes it though the build fails", function()
      local script = 'case "$*" in *" build "*) echo injected fault >&2; exit 1; esac'
      local source = build_script(NEEDS_BUILDKIT, "sbx.configure { ephemeral = true }")
      local result, calls = with_docker_program(script, source)
      contains(result.stderr, "injected fault")
      local builder = calls:match "buildx create [^\n]*%-%-name (%S+)"
      contains(calls, "--builder " .. builder)
      contains(calls, "buildx rm --force " .. builder)
    end)
  end)
end)
