local debian = require "install.debian"
local support = require "support"

if ... == "full" then
  local folder <close> = support.folder()
  debian.image_for(debian.package(folder.path))
end
