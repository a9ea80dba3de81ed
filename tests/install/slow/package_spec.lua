local debian = require "install.debian"
local docker = require "support.docker"
local prefix = require "install.prefix"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

describe("the Debian package", function()
  local root, package

  setup(function()
    root = prefix.new "root/usr"
    package = debian.package(root.scratch)
  end)

  teardown(function()
    root:__close()
  end)

  it("runs patcheval and serves stock Lua, unpacked in a scratch root", function()
    root:shell('dpkg-deb --extract "$1" root', package)
    root:assert_runs_patcheval()
    root:assert_serves_stock_lua()
  end)

  it("installs, works and is removed on a Debian that has only its dependencies", function()
    local script = [[
      dpkg --install /package.deb
      cd /tmp
      as_user="setpriv --reuid nobody --regid nogroup --clear-groups env HOME=/tmp"
      $as_user sbx-lua patcheval --list
      $as_user lua5.4 -e 'print("module " .. require("sbx").version)'
      ldconfig --print-cache | grep libsbx
      for program in buildah newuidmap slirp4netns mmdebstrap git; do
        command -v $program
      done
      dpkg --purge sbx-lua
      echo "left: [$(find /usr -name '*sbx*')]"
    ]]
    local container =
      docker.run("create", "--network=none", debian.image_for(package).name, "sh", "-ec", script)[1]
    finally(function()
      docker.run("rm", "--force", container)
    end)
    docker.run("cp", package, container .. ":/package.deb")
    local printed = prefix.must { "docker", "start", "--attach", container }
    contains(printed, "split-lost-cents")
    contains(printed, "module " .. sbx.version)
    contains(printed, "libsbx.so.0 ")
    contains(printed, "left: []")
  end)
end)
