-- Makes a run's images beforehand, for workers that can find images but not build them.
local RunImages = require "sbx.run.images"
local install = require "sbx.agent.install"
local json = require "sbx.util.json"

---Workers go by these names, since working a recipe out may itself take downloads.
---@class sbx.LentImages
---@field names table<string, string> by task
---@field bases table<string, sbx.Base[]> by name

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@return sbx.LentImages?
return function(config, tasks)
  if not config.suite.image then
    return nil
  end
  local images, lent = RunImages.new(config), { names = {}, bases = {} }
  images:announce_to(function() end)
  for _, task in ipairs(tasks) do
    local image = images:get(task)
    lent.names[task.id], lent.bases[image.name] = image.name, json.array(image.bases)
    if config.player.install then
      install.over(config.player, image, images)
    end
  end
  return lent
end
