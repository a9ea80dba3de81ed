-- The agents' own images. Laying one over a suite's needs no network, so the tests do that.
local agents = require "sbx.agents"
local install = require "sbx.agents.install"
local sbx = require "sbx"

local scope, engine = ...
local names = scope == "full" and engine == "docker" and { "pi", "codex", "mini-swe-agent" }
  or { "pi" }

sbx.parallel(names, 2, function(name)
  require("sbx.image").obtain_loaded(install.recipe(agents.find(name)))
end)
