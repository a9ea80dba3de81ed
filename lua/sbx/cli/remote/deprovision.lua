local image = require "sbx.remote.image"
local platforms = require "sbx.cli.remote.platforms"

---@type sbx.RemoteAction
return {
  flags = image.SIZE_FLAGS,
  run = function(given)
    local provider, size = platforms.open(given), image.size(given, platforms.choose(given))
    local described = image.describe(provider, image.base(), size)
    local said = provider:deprovision(described) and "Removed %s from %s."
      or "There is no %s on %s."
    print(said:format(described.name, provider.title))
    return true
  end,
}
