-- The agents' own images. Laying one over a suite's needs no network, so the tests do that.
local agents = require "sbx.agent"
local install = require "sbx.agent.install"
local sbx = require "sbx"

local scope, engine = ...
local names = { "pi" }
if scope == "full" then
  table.move({ "claude-code", "opencode" }, 1, 2, #names + 1, names)
end
if scope == "full" and engine == "docker" then
  table.move({ "codex", "mini-swe-agent" }, 1, 2, #names + 1, names)
end

sbx.parallel(names, 2, function(name)
  require("sbx.sandbox.image").obtain_loaded(install.recipe(agents.find(name)))
end)
