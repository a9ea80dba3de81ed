local data = require "patcheval.data"
local image = require "patcheval.image"
local sbx = require "sbx"

local scope = ...

local tasks = data.load()
sbx.parallel(tasks, 2, function(task)
  sbx.image(image.recipe(task))
end)

if scope == "full" then
  -- The sample's tools have uv, so the tests use them as a stand-in for one of uv's own images.
  image.tools(image.tools(tasks[1].runtime_recipe.base_image).name)
end
