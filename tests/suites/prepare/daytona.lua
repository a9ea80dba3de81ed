local image = require "sbx.remote.image"
local platform = require "sbx.remote.daytona"
local sbx = require "sbx"
local workers = require "sbx.remote.daytona.workers"

local scope, engine = ...

if scope == "full" and engine == "docker" then
  local provider = {
    recipe = function()
      return workers.RECIPE
    end,
  }
  sbx.image { dockerfile = image.describe(provider, image.base(), platform.SIZE).dockerfile }
end
