local image = require "sbx.remote.image"
local platforms = require "sbx.cli.remote.platforms"

---@type sbx.RemoteAction
return {
  flags = { { "--force", "Build it even if it is there." }, table.unpack(image.SIZE_FLAGS) },
  run = function(given)
    local provider, size = platforms.open(given), image.size(given, platforms.choose(given))
    local described = image.describe(provider, image.base(), size)
    local was_built = provider:provision(described, given.force == true)
    print(("%s %s on %s."):format(was_built and "Built" or "Found", described.name, provider.title))
    return true
  end,
}
