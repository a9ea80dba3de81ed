-- The local engine's snapshots at the kernel's limits.
local sbx = require "sbx"
local support = require "support"

sbx.close() -- ordinary_user_spec runs this after other specs, in one process
sbx.configure { engine = "local" }

describe("a local snapshot", function()
  local function open(image)
    return sbx.sandbox { image = image, capabilities = "container", user = "root" }
  end

  it("keeps a file that has as many names as it can", function()
    local box <close> = open(support.BASE)
    local link = "mkdir /t; cd /t; touch 0; perl -e 'link 0, $_ or last for 1..70000'"
    assert.is_true(box:exec(link, { timeout = "10m" }).ok)
    local snapshot <close> = box:snapshot()
    local copy <close> = open(snapshot)
    assert.equal(box:exec("stat -c %h /t/0").stdout, copy:exec("stat -c %h /t/0").stdout)
  end)

  it("can stand on 150 others that are closed, and takes them with it", function()
    local session = require("sbx.sandbox.engine").session().facts
    local folder = ("%s/runs/%s/snapshots"):format(session.address, session.run)
    local box = open(support.BASE)
    for step = 1, 150 do
      assert.is_true(box:exec(("mkdir -p /t; rm -f /t/*; touch /t/%d"):format(step)).ok)
      local _ <close> = box
      local snapshot <close> = box:snapshot()
      box = open(snapshot)
    end
    assert.equal("150\n", box:exec("ls /t").stdout)
    assert.equal(150, #sbx.fs.list(folder))
    box:close()
    assert.equal(0, #sbx.fs.list(folder))
  end)
end)
