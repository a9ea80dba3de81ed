local image = require "sbx.remote.image"
local platform = require "sbx.remote.daytona"
local sbx = require "sbx"
local worker = require "sbx.remote.daytona.worker"

local scope, engine = ...

if scope == "full" and engine == "docker" then
  local provider = {
    recipe = function()
      return worker.RECIPE
    end,
  }
  sbx.image { dockerfile = image.describe(provider, image.base(), platform.SIZE).dockerfile }
end
