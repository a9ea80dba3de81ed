-- Fetches and builds what the tests stand on, so that no test needs more than loopback.
-- Usage: tests/prepare.lua base|quick|full docker|local|kubernetes
package.path = "suites/?.lua;" .. package.path
local sbx = require "sbx"
local support = require "support"

local scope, engine = ...

-- A Debian that Docker had to have bootstrapped is copied, which saves a minute.
local function copy_base_from_docker()
  sbx.configure { engine = "docker" }
  local base, scratch <close> = sbx.image(support.BASE), support.folder()
  local archive = scratch.path .. "/root.tar"
  local source = sbx.sandbox { image = base }
  require("support.docker").run("export", "--output", archive, source.name)
  sbx.close()
  sbx.configure { engine = engine }
  if base.bases[1].origin == "bootstrapped" then
    require("sbx.sandbox.image.store").obtain(base.name, function(handle)
      assert(handle:import(base.name, archive))
    end)
  end
end

if engine ~= "docker" then
  copy_base_from_docker()
else
  sbx.configure { engine = engine }
end
sbx.sandbox({ image = support.BASE }):close()

if engine == "kubernetes" then
  dofile "tests/suites/prepare/git_surgery.lua"
  assert(require "sbx.cli.commands.remote"({ "provision", "--on", "kubernetes" }, "sbx-lua") == 0)
elseif scope == "full" or scope == "quick" and engine == "local" then
  -- The quick set runs suites and agents only on the local engine.
  sbx.parallel(assert(sbx.fs.list "tests/suites/prepare"), 2, function(name)
    assert(loadfile("tests/suites/prepare/" .. name))(scope, engine)
  end)
end
