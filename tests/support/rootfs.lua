-- An image's files as one archive, which the local engine keeps only as layers.
local sbx = require "sbx"

local rootfs = {}

local PACK =
  "tar --numeric-owner --one-file-system --exclude=./.sbx -C / -cf /out/%s --exclude=./out ."

function rootfs.pack(image, folder, name)
  local box <close> = sbx.sandbox {
    image = image,
    user = "root",
    capabilities = "container",
    limits = { disk = "8g" },
    mounts = { { source = folder, target = "/out", writable = true } },
  }
  local packed = box:exec(PACK:format(name), { timeout = "10m" })
  assert(packed.ok, packed.stderr)
end

return rootfs
