-- An installed agent: one folder of an image of its own, laid over any suite's image.
local commands = require "sbx.sandbox.command"
local declaration = require "sbx.agent.declaration"
local errors = require "sbx.util.errors"
local recipes = require "sbx.sandbox.image.recipe"
local sandbox = require "sbx.sandbox"
local script = require "sbx.suite.script"
local text = require "sbx.util.text"

local install = {}

---@param output string
---@param version string
---@return boolean
local function names_version(output, version)
  local pattern = "[^%d.]" .. version:gsub("%p", "%%%0") .. "%.?[^%d.]"
  return (" " .. output .. " "):find(pattern) ~= nil
end

---The program must run in this very image, which may lack a library that its own had.
---@param agent sbx.Agent
---@param image sbx.Image
local function check_version(agent, image)
  local box <close> = sandbox.open { image = image }
  local result = box:exec(agent.install.check, { timeout = "5m", max_output = 4000 })
  local output = result.stdout .. result.stderr
  if not result.ok or agent.version and not names_version(output, agent.version) then
    local message = ("the %s agent is badly installed: `%s` must print %s, and gave %s: %s"):format(
      agent.name,
      table.concat(agent.install.check, " "),
      agent.version or "its version",
      commands.describe_ending(result),
      text.line(output, 1000)
    )
    error(errors.new("bad_install", "infrastructure", message))
  end
end

---@param agent sbx.Agent
---@return sbx.LoadedRecipe
function install.recipe(agent)
  agent.recipe = agent.recipe
    or recipes.load(declaration.recipe_of(agent.install), script.folder(agent.script))
  return agent.recipe
end

---@param agent sbx.Agent
---@param image sbx.Image
---@param images sbx.RunImages
---@return sbx.Image
function install.over(agent, image, images)
  local folder = agent.install.folder
  local own = images:obtain(install.recipe(agent))
  local copy = ("COPY --from=%s %s %s"):format(own.name, folder, folder)
  local title = ("the %s agent"):format(agent.name)
  return images:extend(image, copy, title, agent.install.check and function(layered)
    check_version(agent, layered)
  end)
end

return install
