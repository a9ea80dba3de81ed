-- The Debian package, and a minimal Debian that has only what the package says it needs.
local prefix = require "install.prefix"
local sbx = require "sbx"
local support = require "support"

local debian = {}

local DOCKERFILE = [[
FROM %s
ARG NEEDS
RUN apt-get update && apt-get satisfy --yes --no-install-recommends "$NEEDS"
]]

-- Makes the package in that folder, and returns its path.
function debian.package(folder)
  prefix.must { "cpack", "--config", support.PLAIN_BUILD .. "/CPackConfig.cmake", "-B", folder }
  local architecture = prefix.must({ "dpkg", "--print-architecture" }):match "%S+"
  return ("%s/sbx-lua_%s_%s.deb"):format(folder, sbx.version, architecture)
end

function debian.image_for(package)
  local format = "--showformat=${Depends}, ${Recommends}"
  local folder <close> = support.folder { Dockerfile = DOCKERFILE:format(support.BASE.from) }
  return sbx.image {
    dockerfile = folder.path .. "/Dockerfile",
    args = { NEEDS = prefix.must { "dpkg-deb", "--show", format, package } },
  }
end

return debian
