-- All that a worker needs to run a suite, as one tree: this program, and a mirror of the files of
-- the suite, its data and the agent.
local Mirror = require "sbx.remote.mirror"
local core = require "sbx.core"
local declaration = require "sbx.agent.declaration"
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local models = require "sbx.cli.models"
local plan = require "sbx.run.plan"
local recipes = require "sbx.sandbox.image.recipe"
local scripts = require "sbx.suite.script"
local suites = require "sbx.suite"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"
local units = require "sbx.util.units"

local bundle = {}

bundle.PROGRAM = "sbx-lua"
bundle.MIRROR = "files"

local EXCERPT = "/sbx-excerpt"
local MOST_BYTES = 512 << 20

---A suite's hash leaves out the first three too. The last is where people keep their keys.
local NOT_OF_A_SCRIPT = { "*__pycache__", ".git", "runs", ".env" }

---How a worker calls the suite. Its paths are this machine's, and so lead into the mirror.
---@class sbx.BundledCall
---@field folder string the working folder
---@field shipped string where suites/ and agents/ are
---@field script string
---@field flags string[]
---@field paths table<string, true> those of the flags that name something in the mirror
---@field tasks_hash string what the chosen tasks must come to
---@field has_excerpt boolean
---@field models? table<string, sbx.ModelEntry> what the config file says of the run's models

---@class sbx.Packing
---@field mirror sbx.Mirror
---@field config sbx.RunConfig
---@field flags sbx.FlagSet
---@field paths table<string, true>
local Packing = {}
Packing.__index = Packing

---Every script that has run, with the folder of its name and the modules beside it that it needed.
function Packing:add_code()
  for _, path in ipairs(scripts.that_ran()) do
    local folder = path:gsub("%.lua$", "")
    self.mirror:add(path)
    if fs.kind(folder) == "folder" then
      self.mirror:add(folder, NOT_OF_A_SCRIPT)
    end
    local beside = ("%s/?.lua;%s/?/init.lua"):format(scripts.folder(path), scripts.folder(path))
    for name in pairs(package.loaded) do
      local module = not package.preload[name] and package.searchpath(name, beside)
      if module then
        self.mirror:add(module)
      end
    end
  end
end

---@param recipe sbx.Recipe
---@param folder string
function Packing:add_recipe(recipe, folder)
  for _, path in ipairs(recipes.paths(recipe, folder)) do
    self.mirror:add(path)
  end
end

---@param flag string
---@param path string which that flag may name
function Packing:add_named(flag, path)
  self.mirror:add(path)
  self.paths[flag .. "=" .. path] = true
end

function Packing:add_agent()
  local agent = self.config.player
  if agent.script then
    self:add_named("--agent", agent.script)
  end
  if agent.install then
    self:add_recipe(declaration.recipe_of(agent.install), scripts.folder(agent.script))
  end
  for name, option in pairs(agent.options or {}) do
    local value = option.names_files and self.config.agent.options[name] or {}
    for _, path in ipairs(type(value) == "table" and value or { value }) do
      self:add_named(suites.flag_for(name), path --[[@as string]])
    end
  end
end

---@param tasks sbx.Task[]
---@return boolean is_excerpt
function Packing:add_data(tasks)
  local suite, options = self.config.suite, self.config.options
  local excerpt = suite.excerpt and suite.excerpt(tasks, options)
  if excerpt and not trees.is(excerpt) then
    errors.misuse "the suite's excerpt must return a tree, or nothing"
  elseif excerpt then
    trees.graft(self.mirror.tree, EXCERPT:sub(2), excerpt)
    self.flags["--data"], self.paths["--data=" .. EXCERPT] = { EXCERPT }, true
  elseif type(options.data) == "string" and fs.kind(options.data) then
    log.line("The suite has no excerpt function, so all of %s is uploaded.", options.data)
    self:add_named("--data", options.data)
  end
  return trees.is(excerpt)
end

---@param path string
function Packing:add_upload(path)
  self.mirror:add(path)
  for name in pairs(self.config.suite.options) do
    self.paths[suites.flag_for(name) .. "=" .. path] = true
  end
end

---@param flags sbx.FlagSet
local function refuse_secrets(flags)
  local _, withheld = flag_set.without_secrets(flags)
  if withheld[1] then
    local mend = "have it read from a variable, and name that with --env"
    local message = "%s has a URL with a password or a query, which the vault must not keep; %s"
    errors.usage(message, text.line(withheld[1], 60), mend)
  end
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param flags sbx.FlagSet the workers', whose --data this may change
---@param uploads string[] more paths to take
---@return sbx.Tree
---@return sbx.BundledCall
function bundle.make(config, tasks, flags, uploads)
  local mirror = Mirror.new(MOST_BYTES)
  local packing = { mirror = mirror, config = config, flags = flags, paths = {} }
  setmetatable(packing, Packing)
  local shipped = mirror:reach(core.suite_folder .. "/..")
  mirror:add(shipped .. "/dockerfiles")
  packing:add_code()
  if type(config.suite.image) == "table" then
    packing:add_recipe(config.suite.image --[[@as sbx.Recipe]], config.folder)
  end
  packing:add_agent()
  for _, path in ipairs(uploads) do
    packing:add_upload(path)
  end
  local call = { folder = mirror:reach ".", shipped = shipped, script = config.script }
  call.has_excerpt, call.tasks_hash = packing:add_data(tasks), plan.fingerprint(tasks)
  call.flags, call.paths = json.array(flag_set.words(flags)), packing.paths
  call.models = {}
  for _, model in ipairs(models.all(config)) do
    call.models[model.name] = model.configured
  end
  mirror:settle_links()
  refuse_secrets(flags)

  local tree, program = trees.new(), errors.must(fs.real_path "/proc/self/exe")
  errors.must(trees.add_from_host(tree, bundle.PROGRAM, program))
  return trees.graft(tree, bundle.MIRROR, mirror.tree), call
end

---@param tree sbx.Tree
---@return string archive
function bundle.pack(tree)
  local archive = trees.pack(tree)
  if #archive > MOST_BYTES then
    local limit = units.show_size(MOST_BYTES)
    errors.usage("the upload would be over %s; choose fewer tasks or files", limit)
  end
  return archive
end

return bundle
