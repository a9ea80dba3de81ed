-- The snapshot is really built, and its worker starts a Docker Engine of its own.
local account = require "remote.account"
local docker = require "support.docker"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local TASK = { "--task", "recover-lost-work" }

-- The snapshot has no libraries for the sanitizers.
local function remote(user, ...)
  local argv = { support.PLAIN_BUILD .. "/sbx-lua", "remote", ... }
  local result = sbx.host.exec(argv, { cwd = user.path, env = user.env })
  assert(result.ok, result.stdout .. result.stderr .. user.service:logs())
  return result.stdout
end

describe("a worker made from the real snapshot", function()
  it("runs a suite's task on its own engine, as this machine does, and then goes", function()
    local image = sbx.image { dockerfile = "dockerfiles/git-surgery.Dockerfile" }
    local images = { image.name, image.bases[1].name }
    local user <close> = account.new(nil, { faithful = true, images = images })
    support.assert_contains(remote(user, "provision"), "Built sbx-worker-")

    local id = remote(user, "run", "git-surgery", table.unpack(TASK)):match "%S+"
    user:await_workers()
    support.assert_contains(remote(user, "status"), "1 success")
    remote(user, "pull")

    local here <close> = runs.of_script("git-surgery", TASK)
    local there = user:pulled(id)
    assert.same({ ["recover-lost-work"] = "pass" }, there:outcomes())
    assert.same(here:result().details, there:result().details)
    support.eventually(function()
      return #user.service:sandboxes() == 0
    end)
    assert.same({}, docker.containers("sbx.stand-in=" .. user.service.folder.path))
  end)
end)
