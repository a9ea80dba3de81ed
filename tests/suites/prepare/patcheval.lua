local data = require "patcheval.data"
local fixtures = require "suites.patcheval.fixtures"
local image = require "patcheval.image"
local sbx = require "sbx"

local scope = ...

local tasks = data.load()
sbx.parallel(tasks, 2, function(task)
  if scope == "full" or task == tasks[1] or task.id == fixtures.TASK then
    sbx.image(image.recipe(task))
  end
end)

if scope == "full" then
  -- The sample's tools have uv, so the tests use them as a stand-in for one of uv's own images.
  image.tools(image.tools(tasks[1].runtime_recipe.base_image).name)
end
