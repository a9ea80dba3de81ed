-- Fetches and builds what the tests stand on, so that no test needs more than loopback.
-- Usage: tests/prepare.lua quick|full
package.path = "suites/?.lua;" .. package.path
local sbx = require "sbx"

sbx.configure { engine = "docker" }
local base = sbx.image(require("support").BASE)
sbx.parallel(assert(sbx.fs.list "tests/suites/prepare"), 2, function(name)
  assert(loadfile("tests/suites/prepare/" .. name))(arg[1])
end)

-- A Debian that had to be bootstrapped is copied to the local engine, which saves a minute.
local scratch <close> = sbx.fs.temporary_folder()
local archive = scratch.path .. "/root.tar"
local source <close> = sbx.sandbox { image = base }
require("support.docker").run("export", "--output", archive, source.name)
sbx.close()

sbx.configure { engine = "local" }
if base.bases[1].origin == "bootstrapped" then
  require("sbx.image.store").obtain(base.name, function(engine)
    assert(engine:import(base.name, archive))
  end)
end
sbx.sandbox({ image = require("support").BASE }):close()
