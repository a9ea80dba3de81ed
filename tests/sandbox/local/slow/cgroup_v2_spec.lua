-- The local engine under systemd and cgroup v2, in an emulated machine that has no network.
local rootfs = require "support.rootfs"
local sbx = require "sbx"
local support = require "support"

sbx.configure { engine = "local" }

local HERE = "tests/sandbox/local/slow/machine"

-- Each user's cache gets the base image as the host has it, since unpacking it there takes long.
-- If systemd found /.dockerenv, it would ignore the kernel's command line. The base image is
-- put in place as one ready layer, since buildah would take minutes over it in the emulator.
local ASSEMBLE = [[
  mkdir root
  tar --numeric-owner -C root -xf system.tar
  rm -f root/.dockerenv
  mkdir -p root/project/build
  cp -r "$ROOT/tests" root/project
  cp "$PROGRAM" root/project/build
  for home in root/root root/home/researcher; do
    mkdir -p $home/.cache/sbx-lua/local/images
    (
      cd $home/.cache/sbx-lua/local
      cp -a "$BASE" images
      mkdir base
      tar --numeric-owner -C base -x
      for list in images/*/*.layers; do echo base > "$list"; done
    ) < base.tar
  done
  chown -hR 1000:1000 root/home/researcher
  cat > root/check <<END
#!/bin/sh
exec > /dev/console 2>&1
HOME=/root sh /project/$HERE/check.sh
runuser --login researcher --command "sh /project/$HERE/check.sh"
END
  chmod +x root/check
  PATH=$PATH:/usr/sbin mkfs.ext4 -q -d root disk 3G
  cp root/boot/kernel root/boot/initrd .
  rm -rf root
]]

local function folder_of(image)
  local cache = require("sbx.core").cache_folder()
  return ("%s/local/images/%s"):format(cache, sbx.sha256(image.name):sub(1, 32))
end

describe("the local engine under cgroup v2", function()
  it("gets a cgroup from systemd, holds its limits there, and leaves none", function()
    local scratch <close> = support.folder()
    rootfs.pack({ dockerfile = HERE .. "/Dockerfile" }, scratch.path, "system.tar")
    rootfs.pack(support.BASE, scratch.path, "base.tar")
    local env = {
      BASE = folder_of(sbx.image(support.BASE)),
      ROOT = support.ROOT,
      HERE = HERE,
      PROGRAM = support.PLAIN_BUILD .. "/sbx-lua",
    }
    local as_root = { "buildah", "unshare", "sh", "-ec", ASSEMBLE }
    local is_root = sbx.host.exec({ "id", "-u" }).stdout == "0\n"
    local assembled = sbx.host.exec(
      { table.unpack(as_root, is_root and 3 or 1) },
      { cwd = scratch.path, env = env }
    )
    assert.is_true(assembled.ok, assembled.stderr)

    local boot = "root=/dev/vda rw console=ttyS0 quiet systemd.run=/check systemd.wants=dbus.socket"
      .. " systemd.wants=systemd-user-sessions.service systemd.run_success_action=poweroff-force"
      .. " systemd.run_failure_action=poweroff-force panic=-1"
    local qemu = "qemu-system-x86_64 -m 2G -nographic -no-reboot -nic none -kernel kernel"
      .. ' -initrd initrd -drive file=disk,format=raw,if=virtio,cache=unsafe -append "$0"'
    local machine = sbx.host.exec(
      { "sh", "-c", "exec timeout 30m " .. qemu, boot },
      { cwd = scratch.path, timeout = "31m" }
    )
    local results = {}
    for line in machine.stdout:gmatch "result: ([%w ]+)" do
      table.insert(results, line)
    end
    assert.same(
      { "root limits ok", "root sigkill ok", "researcher limits ok", "researcher sigkill ok" },
      results,
      machine.stdout .. machine.stderr
    )
  end)
end)
