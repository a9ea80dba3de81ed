-- All that a worker needs to run a suite, as one tree: this program, and the files of the suite and
-- the agent. Those keep their places under files/, so that relative paths between them hold.
local core = require "sbx.core"
local declaration = require "sbx.agents.declaration"
local errors = require "sbx.errors"
local flag_set = require "sbx.cli.flag_set"
local fs = require "sbx.fs"
local json = require "sbx.json"
local log = require "sbx.log"
local plan = require "sbx.run.plan"
local recipes = require "sbx.image.recipe"
local scripts = require "sbx.script"
local suites = require "sbx.suite"
local text = require "sbx.text"
local trees = require "sbx.tree"

local bundle = {}

bundle.PROGRAM = "sbx-lua"

local FILES, DATA = "files", "data"
local MOST_BYTES = 512 << 20

---How a worker calls the suite. Its paths start at the bundle's top.
---@class sbx.BundledCall
---@field folder string the working folder
---@field shipped string where suites/ and agents/ are
---@field script string from the working folder, as are the paths in the flags
---@field flags string[]
---@field tasks_hash? string what the tasks must come to, if their data is an excerpt

---@class sbx.Packing
---@field tree sbx.Tree
---@field way_up string from the working folder to the bundle's top
local Packing = {}
Packing.__index = Packing

---@param path string
---@return string place absolute, with no link in its folders
local function place_of(path)
  local folder, name = ("./" .. path):gsub("/+$", ""):match "^(.*)/([^/]*)$"
  folder = path:find "^/" and folder:sub(2) or folder
  local is_named = name ~= "." and name ~= ".."
  return is_named and errors.must(fs.real_path(folder .. "/")):gsub("/$", "") .. "/" .. name
    or errors.must(fs.real_path(path))
end

---@param path string of a file or a folder
---@return string path by which the worker finds it
function Packing:add(path)
  local real = fs.real_path(path) or errors.usage("cannot upload %s: it is not there", path)
  local name = FILES .. place_of(path)
  local selection = { exclude = { "*__pycache__", ".git" }, max_bytes = MOST_BYTES }
  local added, problem = trees.add_from_host(self.tree, name, real, selection)
  if not added then
    errors.usage("cannot upload %s: %s", path, problem)
  end
  return self.way_up .. name
end

---A Lua file, with the folder of its name.
---@param path string
function Packing:add_script(path)
  self:add(path)
  local folder = path:gsub("%.lua$", "")
  if fs.kind(folder) == "folder" then
    self:add(folder)
  end
end

---Every script that has run, and the modules beside them that have been required.
function Packing:add_code()
  for _, path in ipairs(scripts.that_ran()) do
    self:add_script(path)
    local beside = ("%s/?.lua;%s/?/init.lua"):format(scripts.folder(path), scripts.folder(path))
    for name in pairs(package.loaded) do
      local module = not package.preload[name] and package.searchpath(name, beside)
      if module then
        self:add(module)
      end
    end
  end
end

---@param recipe sbx.Recipe
---@param folder string
function Packing:add_recipe(recipe, folder)
  for _, path in ipairs(recipes.paths(recipe, folder)) do
    self:add(path)
  end
end

---@param flags sbx.FlagSet
---@param name string a flag whose values may be paths
function Packing:add_flag(flags, name)
  local values = {}
  for position, value in ipairs(flags[name] or {}) do
    values[position] = type(value) == "string" and fs.kind(value) and self:add(value) or value
  end
  flags[name] = values[1] and values
end

---@param config sbx.RunConfig
---@param flags sbx.FlagSet
function Packing:add_agent(config, flags)
  local agent = config.player
  if agent.install then
    self:add_recipe(declaration.recipe_of(agent.install), scripts.folder(agent.script))
  end
  if agent.script and agent.script == json.get("string", flags, "--agent", 1) then
    self:add_flag(flags, "--agent")
  end
  for name, option in pairs(agent.options or {}) do
    if option.names_files then
      self:add_flag(flags, suites.flag_for(name))
    end
  end
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param flags sbx.FlagSet
---@return boolean is_excerpt
function Packing:add_data(config, tasks, flags)
  local excerpt = config.suite.excerpt and config.suite.excerpt(tasks, config.options)
  if excerpt and not trees.is(excerpt) then
    errors.misuse "the suite's excerpt must return a tree, or nothing"
  elseif excerpt then
    for path, entry in pairs(excerpt.entries) do
      self.tree.entries[DATA .. "/" .. path] = entry
    end
    flags["--data"] = { self.way_up .. DATA }
  elseif type(config.options.data) == "string" and fs.kind(config.options.data) then
    log.line("The suite has no excerpt function, so all of %s is uploaded.", config.options.data)
    flags["--data"] = { self:add(config.options.data) }
  end
  return trees.is(excerpt)
end

---The suite's own flags follow a file that --upload names in the same words.
---@param uploads string[]
---@param suite sbx.Suite
---@param flags sbx.FlagSet
function Packing:add_uploads(uploads, suite, flags)
  for _, path in ipairs(uploads) do
    local there = self:add(path)
    for name in pairs(suite.options) do
      local values = flags[suites.flag_for(name)] or {}
      for position, value in ipairs(values) do
        values[position] = value == path and there or value
      end
    end
  end
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param flags sbx.FlagSet the run's, which are changed to name what is in the bundle
---@param uploads string[] more paths to take
---@return sbx.Tree
---@return sbx.BundledCall
function bundle.make(config, tasks, flags, uploads)
  local folder = (FILES .. errors.must(fs.real_path ".")):gsub("/$", "")
  local packing = { tree = trees.new(), way_up = folder:gsub("[^/]+", "..") .. "/" }
  setmetatable(packing, Packing)
  local shipped = errors.must(fs.real_path(core.suite_folder .. "/.."))

  errors.must(
    trees.add_from_host(packing.tree, bundle.PROGRAM, assert(fs.real_path "/proc/self/exe"))
  )
  packing:add_code()
  packing:add(shipped .. "/dockerfiles")
  if type(config.suite.image) == "table" then
    packing:add_recipe(config.suite.image --[[@as sbx.Recipe]], config.folder)
  end
  packing:add_agent(config, flags)
  packing:add_uploads(uploads, config.suite, flags)
  local is_excerpt = packing:add_data(config, tasks, flags)
  packing.tree.entries[folder] = { kind = "folder", mode = tonumber("755", 8) }

  local _, withheld = flag_set.without_secrets(flags)
  if withheld[1] then
    local message = "%s has a URL with a password or a query, which the vault would keep"
    errors.usage(message, text.line(withheld[1], 60))
  end
  return packing.tree,
    {
      folder = folder,
      shipped = FILES .. shipped,
      script = packing:add(config.script),
      flags = json.array(flag_set.words(flags)),
      tasks_hash = is_excerpt and plan.fingerprint(tasks) or nil,
    }
end

---@param tree sbx.Tree
---@return string archive
function bundle.pack(tree)
  local archive = trees.pack(tree)
  if #archive > MOST_BYTES then
    errors.usage("the upload would be over %d MiB; choose fewer tasks or files", MOST_BYTES >> 20)
  end
  return archive
end

return bundle
