-- All that a worker needs to run a suite, as one tree: this program, and a mirror of the files of
-- the suite, its data and the agent.
local Mirror = require "sbx.remote.mirror"
local Spec = require "sbx.run.spec"
local core = require "sbx.core"
local declaration = require "sbx.agent.declaration"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local log = require "sbx.util.log"
local models = require "sbx.run.models"
local recipes = require "sbx.sandbox.image.recipe"
local scripts = require "sbx.suite.script"
local tables = require "sbx.util.tables"
local task_lists = require "sbx.suite.tasks"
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
---@field given sbx.Given
---@field paths table<string, true> its values that lead into the mirror, each as key=path
---@field tasks_hash string what the chosen tasks must come to
---@field has_excerpt boolean
---@field models? table<string, sbx.ModelEntry> what the config file says of the run's models

---@class sbx.Packing
---@field mirror sbx.Mirror
---@field setup sbx.Setup
---@field given sbx.Given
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

---@param key string a setting's or an option's
---@param path string which that may name
function Packing:add_named(key, path)
  self.mirror:add(path)
  self.paths[key .. "=" .. path] = true
end

function Packing:add_agent()
  local agent = self.setup.agent
  if agent.script then
    self:add_named("agent", agent.script)
  end
  if agent.install then
    self:add_recipe(declaration.recipe_of(agent.install), scripts.folder(agent.script))
  end
  for name, option in pairs(agent.options or {}) do
    local value = option.names_files and self.setup.spec.agent_options[name] or {}
    for _, path in ipairs(type(value) == "table" and value or { value }) do
      self:add_named(name, path --[[@as string]])
    end
  end
end

---@param tasks sbx.Task[]
---@return boolean is_excerpt
function Packing:add_data(tasks)
  local suite, options = self.setup.suite, self.setup.options
  local excerpt = suite.excerpt and suite.excerpt(tasks, options)
  if excerpt and not trees.is(excerpt) then
    errors.misuse "the suite's excerpt must return a tree, or nothing"
  elseif excerpt then
    trees.graft(self.mirror.tree, EXCERPT:sub(2), excerpt)
    self.given[suite.options.data and "suite" or "settings"].data = EXCERPT
    self.paths["data=" .. EXCERPT] = true
  elseif type(options.data) == "string" and fs.kind(options.data) then
    log.line("The suite has no excerpt function, so all of %s is uploaded.", options.data)
    self:add_named("data", options.data)
  end
  return trees.is(excerpt)
end

---@param path string
function Packing:add_upload(path)
  self.mirror:add(path)
  for name in pairs(self.setup.suite.options) do
    self.paths[name .. "=" .. path] = true
  end
end

---@param given sbx.Given
local function refuse_secrets(given)
  local _, withheld = Spec.show(given)
  if withheld[1] then
    local mend = "have it read from a variable, and name that with --env"
    local message = "%s has a URL with a password or a query, which the vault must not keep; %s"
    errors.usage(message, text.line(withheld[1], 60), mend)
  end
end

---@param setup sbx.Setup
---@param has_secret_url? boolean the endpoint's then reaches the workers as a secret
---@return sbx.Given
local function given_to_workers(setup, has_secret_url)
  local spec, endpoint = setup.spec, setup.models.endpoint
  local settings = spec:portable_settings()
  -- The launcher has chosen the tasks already.
  settings.task, settings.limit, settings.shard = nil, nil, nil
  settings.base_url = endpoint and not has_secret_url and endpoint.settings.base_url or nil
  return { settings = settings, suite = tables.merge(spec.given.suite), agent = spec.given.agent }
end

---@param setup sbx.Setup
---@param tasks sbx.Task[]
---@param uploads string[] more paths to take
---@param has_secret_url? boolean
---@return sbx.Tree
---@return sbx.BundledCall
function bundle.make(setup, tasks, uploads, has_secret_url)
  local mirror, given = Mirror.new(MOST_BYTES), given_to_workers(setup, has_secret_url)
  local packing = { mirror = mirror, setup = setup, given = given, paths = {} }
  setmetatable(packing, Packing)
  local shipped = mirror:reach(core.suite_folder .. "/..")
  mirror:add(shipped .. "/dockerfiles")
  packing:add_code()
  if type(setup.suite.image) == "table" then
    packing:add_recipe(setup.suite.image --[[@as sbx.Recipe]], scripts.folder(setup.script))
  end
  packing:add_agent()
  for _, path in ipairs(uploads) do
    packing:add_upload(path)
  end
  local call = { folder = mirror:reach ".", shipped = shipped, script = setup.script }
  call.has_excerpt, call.tasks_hash = packing:add_data(tasks), task_lists.fingerprint(tasks)
  call.given, call.paths = given, packing.paths
  call.models = {}
  for _, model in ipairs(models.all(setup.models)) do
    call.models[model.name] = model.configured
  end
  mirror:settle_links()
  refuse_secrets(given)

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
