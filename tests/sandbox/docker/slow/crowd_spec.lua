-- More containers at once than Docker has address pools for networks.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

describe("containers", function()
  local mark = sbx.uuid()
  local label = "test=" .. mark

  it("can be 64 at once, since they make no networks", function()
    local numbers, networks = {}, docker.run("network", "ls", "--quiet")
    for i = 1, 64 do
      numbers[i] = i
    end
    local boxes = sbx.parallel(numbers, 64, function()
      return sbx.sandbox { image = support.BASE, labels = { test = mark } }
    end)
    assert.equal(64, #docker.containers(label))
    assert.same(networks, docker.run("network", "ls", "--quiet"))
    sbx.parallel(boxes, 64, function(box)
      assert(box:exec({ "true" }).ok)
      box:close()
    end)
    assert.same({}, docker.containers(label))
  end)
end)
