-- The agents' own images. Laying one over a suite's needs no network, so the tests do that.
local agents = require "sbx.agents"
local declaration = require "sbx.agents.declaration"
local sbx = require "sbx"

sbx.parallel({ "pi", "codex", ... == "full" and "mini-swe-agent" or nil }, 2, function(name)
  local recipe = declaration.recipe_of(agents.find(name).install)
  recipe.dockerfile = "agents/" .. recipe.dockerfile
  sbx.image(recipe)
end)
