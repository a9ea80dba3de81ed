local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

-- A folder for DOCKER_CONFIG, in which the docker program finds buildx.
local function settings_with_buildx()
  local settings = support.folder {
    ["cli-plugins/.keep"] = "",
    ["config.json"] = '{"proxies": {"default": {"ftpProxy": "http://me:sesame@proxy.invalid"}}}',
  }
  local link = 'ln -s "$(command -v docker-buildx)" cli-plugins/docker-buildx'
  assert(sbx.host.exec({ "sh", "-c", link }, { cwd = settings.path }).ok)
  return settings
end

describe("buildx", function()
  it("builds other people's Dockerfiles as the other builders do", function()
    local settings <close>, mark = settings_with_buildx(), sbx.uuid()
    local env = {
      DOCKER_CONFIG = settings.path,
      DOCKER_HOST = "unix://" .. docker.socket(),
      SBX_TEST_LABEL = mark,
    }
    for _, name in ipairs { "building", "slow/dockerfiles" } do
      local spec = ("tests/sandbox/conformance/%s_spec.lua"):format(name)
      local result = support.sbx_lua({ "tests/run.lua", spec }, { env = env })
      docker.remove_images("test=" .. mark)
      assert(result.ok, result.stdout)
      support.assert_contains(
        sbx.fs.read(result.stderr:match "log: (.-)%)"),
        "load build definition"
      )
    end
  end)
end)

describe("a recipe that needs BuildKit", function()
  it("is built by the real buildx, with its arguments and no credential left in it", function()
    local settings <close> = settings_with_buildx()
    local mark = sbx.uuid()
    local dockerfile = ([[
      FROM %s
      LABEL test=%s
      ARG WORD
      RUN --mount=type=tmpfs,target=/scratch echo $WORD ${#PIP_INDEX_URL} > /seen
    ]]):format(support.BASE.from, mark)
    local source = [[
      local image = sbx.image { dockerfile = %q, args = { WORD = "given" } }
      print(image.name, sbx.sandbox({ image = image }):read "/seen")]]
    local env = {
      DOCKER_CONFIG = settings.path,
      DOCKER_HOST = "unix://" .. docker.socket(),
      PIP_INDEX_URL = "https://me:hunter2@example.invalid",
    }
    -- A builder that the user has selected would not see the engine's images.
    local select = { "docker", "buildx", "create", "--use", "--driver=remote" }
    table.insert(select, ("unix://%s/absent.sock"):format(settings.path))
    assert(sbx.host.exec(select, { env = env }).ok)
    local result = support.script(source:format(dockerfile), { env = env })
    assert(result.ok, result.stderr)
    local history = docker.run("history", "--no-trunc", result.stdout:match "%S+")
    docker.remove_images("test=" .. mark)
    support.assert_contains(result.stdout, "\tgiven " .. #env.PIP_INDEX_URL)
    support.assert_lacks(table.concat(history), "hunter2")
  end)
end)
