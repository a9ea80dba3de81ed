local debian = require "install.debian"
local support = require "support"

local scope, engine = ...

if scope == "full" and engine == "docker" then
  local folder <close> = support.folder()
  debian.image_for(debian.package(folder.path))
end
