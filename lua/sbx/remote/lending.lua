-- Makes a run's images beforehand, for workers that can find images but not build them.
local RunImages = require "sbx.run.images"
local install = require "sbx.agents.install"

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
return function(config, tasks)
  local images = RunImages.new(config)
  images:announce_to(function() end)
  for _, task in ipairs(config.suite.image and tasks or {}) do
    local image = images:get(task)
    if config.player.install then
      install.over(config.player, image, images)
    end
  end
end
