-- Building images, and how that fails. slow/ has the cases that take many builds.
local builds = require "sandbox.docker.builds"
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks
local build_script, dockerfile = builds.script, builds.dockerfile

describe("a build", function()
  before_each(builds.renew_label)
  after_each(builds.remove_images)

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

  it("that fails shows the end of its log, and leaves no container", function()
    local recipe = { dockerfile = dockerfile "RUN seq 5000; echo the real cause >&2; exit 3" }
    local failure = support.raised(sbx.image, recipe)
    assert.same({ "build_failed", "infrastructure" }, { failure.code, failure.blame })
    contains(failure, "non-zero code: 3")
    contains(failure, "the real cause")
    lacks(failure, "\n100\n")
    contains(sbx.fs.read(failure.message:match "log is in (.*)"), "\n100\n")
    assert.same({}, docker.containers(builds.label))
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
