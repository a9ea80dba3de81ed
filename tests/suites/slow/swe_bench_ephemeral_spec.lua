-- That a run over many published images holds only those of its running trials.
local docker = require "support.docker"
local fixtures = require "suites.swe_bench"
local sbx = require "sbx"
local support = require "support"

local REGISTRY_SETTINGS = [[
version: 0.1
storage: { filesystem: { rootdirectory: store } }
http: { addr: "127.0.0.1:0" }
]]

describe("swe-bench --ephemeral", function()
  it("removes each instance's image after its trial", function()
    local folder <close> = support.folder { ["registry.yml"] = REGISTRY_SETTINGS }
    local registry <close> = docker.registry(folder.path)
    local address, rows = registry.address, {}
    for position, id in ipairs { "a", "b", "c" } do
      local row = fixtures.instance(id)
      local name = ("%s/swebench/%s:latest"):format(address, id)
      local dockerfile = ("FROM %s\nENV INSTANCE=%s"):format(row.image, sbx.uuid())
      local build = { "docker", "build", "--quiet", "--tag", name, "-" }
      assert(sbx.host.exec(build, { stdin = dockerfile }).ok)
      docker.run("push", name)
      docker.run("rmi", name)
      rows[position], row.image = row, name
    end
    local function held()
      local ids = {}
      for _, row in ipairs(rows) do
        if docker.has_image(row.image) then
          table.insert(ids, row.instance_id)
        end
      end
      return table.concat(ids)
    end

    local seen = {}
    sbx.parallel(
      {
        function()
          local run <close> = fixtures.run(rows, { "--ephemeral", "-j1" })
          assert.same({ a = "pass", b = "pass", c = "pass" }, run:outcomes())
          seen.the_end = true
        end,
        function()
          while not seen.the_end do
            seen[held()] = true
            sbx.sleep(0.05)
          end
        end,
      },
      2,
      function(action)
        action()
      end
    )
    assert.is_nil(seen.abc or seen.ac)
    assert.is_true(seen.a and seen.b and seen.c)
    assert.equal("", held())
  end)
end)
