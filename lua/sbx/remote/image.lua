-- The worker's image. The program travels with each run, so this holds only what that needs.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local validate = require "sbx.util.validate"

local image = {}

---@type sbx.Flag[]
image.SIZE_FLAGS = {
  { "--worker-cpus N", "A worker's cores. Default: the platform's.", validate.number(0.01, 1024) },
  { "--worker-memory SIZE", "Its memory.", validate.size },
  { "--worker-disk SIZE", "Its disk.", validate.size },
}

local DOCKERFILE = [[
FROM %s
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      libarchive13 libcjson1 libcurl4 libevent-core-2.1-7 liblua5.4-0 libpng16-16 libseccomp2 \
      libcsv3 libssl3 libuuid1 libyaml-0-2 lua-argparse \
      ca-certificates debian-archive-keyring git mmdebstrap \
 && rm -rf /var/lib/apt/lists/*
%s]]

---This machine's release, for whose libraries the program was built.
---@return string
function image.base()
  local release = {}
  for name, value in (fs.read "/etc/os-release" or ""):gmatch '([%u_]+)="?([%w.-]*)' do
    release[name] = value
  end
  if release.UBUNTU_CODENAME then
    return "ubuntu:" .. release.UBUNTU_CODENAME
  elseif release.ID == "debian" and release.VERSION_CODENAME then
    return ("debian:%s-slim"):format(release.VERSION_CODENAME)
  end
  return errors.usage "workers run this very sbx-lua, so it must be built on Debian or Ubuntu"
end

---@param given table the parsed flags
---@param platform sbx.Platform
---@return sbx.WorkerSize
function image.size(given, platform)
  local size = {}
  for name, default in pairs(platform.SIZE) do
    size[name] = given["worker_" .. name] or default
  end
  return size
end

---@param provider sbx.Provider
---@param base string
---@param size sbx.WorkerSize
---@return sbx.WorkerImage
function image.describe(provider, base, size)
  local more, context = provider:recipe()
  local dockerfile = DOCKERFILE:format(base, more)
  local shown_size = ("%g %d %d"):format(size.cpus, size.memory, size.disk)
  local identity = { core.version, dockerfile, context and context:hash() or "", shown_size }
  local name = "sbx-worker-" .. core.sha256(json.encode(identity)):sub(1, 16)
  return { name = name, dockerfile = dockerfile, context = context, size = size }
end

return image
