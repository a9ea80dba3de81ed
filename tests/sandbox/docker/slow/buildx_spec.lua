local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

describe("a recipe that needs BuildKit", function()
  it("is built by the real buildx, with its arguments and no credential left in it", function()
    local settings <close> = support.folder { ["cli-plugins/.keep"] = "" }
    local link = 'ln -s "$(command -v docker-buildx)" cli-plugins/docker-buildx'
    assert(sbx.host.exec({ "sh", "-c", link }, { cwd = settings.path }).ok)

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
    local result = support.script(source:format(dockerfile), { env = env })
    assert(result.ok, result.stderr)
    local history = docker.run("history", "--no-trunc", result.stdout:match "%S+")
    docker.remove_images("test=" .. mark)
    support.assert_contains(result.stdout, "\tgiven " .. #env.PIP_INDEX_URL)
    support.assert_lacks(table.concat(history), "hunter2")
  end)
end)
