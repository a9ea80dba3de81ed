-- From a recipe to an image. Its name is a hash of all that went into it, so it is built once.
local base = require "sbx.sandbox.image.base"
local core = require "sbx.core"
local dockerfile = require "sbx.sandbox.image.dockerfile"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local network = require "sbx.sandbox.image.network"
local recipes = require "sbx.sandbox.image.recipe"
local store = require "sbx.sandbox.image.store"
local trees = require "sbx.host.tree"
local validate = require "sbx.util.validate"

local images = {}

local DOCKERFILE = ".sbx.Dockerfile"
local CERTIFICATES = ".sbx.ca-certificates.pem"

---@param name string
---@return string
local function log_path(name)
  local folder = errors.must(core.cache_folder()) .. "/build-logs"
  fs.make_folder(folder)
  return ("%s/%s.log"):format(folder, name:match("[^:]*$"))
end

---@param handle sbx.core.Engine
---@param name string
---@param source string
---@param context sbx.Tree
---@param request table the rest of what the core takes
local function send(handle, name, source, context, request)
  -- Listing these two keeps them out of a `COPY .`.
  local own = trees.new {
    [DOCKERFILE] = source .. handle:image_label(name) .. "\n",
    [".dockerignore"] = DOCKERFILE .. "\n.dockerignore\n",
  }
  request.name, request.dockerfile, request.log = name, DOCKERFILE, log_path(name)
  request.context = trees.pack(context:overlay(own))
  local built, message, code, blame = handle:build(request)
  if code == "build_failed" then
    message = ("the build failed: %s\nThe whole log is in %s"):format(message, request.log)
  end
  errors.must(built, message, code, blame)
end

---An image of the certificates alone, since a file in the context would be caught by `COPY .`.
---@param certificates string
---@return string name
local function certificate_image(certificates)
  local name = "sbx-lua/certificates:" .. core.sha256(certificates):sub(1, 32)
  local image = store.obtain(name, function(handle)
    local source = ("FROM scratch\nCOPY %s /\n"):format(CERTIFICATES)
    send(handle, name, source, trees.new { [CERTIFICATES] = certificates }, {})
  end)
  assert(image).underlies = true
  return name
end

---@param handle sbx.core.Engine
---@param name string
---@param recipe sbx.LoadedRecipe
---@param instructions sbx.Instruction[]
local function build(handle, name, recipe, instructions)
  log.line("Building an image from %s (log: %s)", recipe.title, log_path(name))
  local needs_buildkit = dockerfile.needs_buildkit(instructions)
  local context, certificates, certificate_source =
    assert(recipe.context), network.certificates(), nil
  if certificates and needs_buildkit then
    -- A private builder cannot see the engine's images.
    context = context:overlay(trees.new { [CERTIFICATES] = certificates })
    certificate_source = CERTIFICATES
  elseif certificates then
    certificate_source = ("--from=%s /%s"):format(certificate_image(certificates), CERTIFICATES)
  end

  local prepared, args, host_network = network.lend(instructions, certificate_source)
  for key, value in pairs(recipe.args) do
    args[key] = value
  end
  local settings = assert(validate.settings(args))
  local request = { args = settings, needs_buildkit = needs_buildkit, host_network = host_network }
  send(handle, name, dockerfile.render(prepared), context, request)
end

---@param recipe sbx.LoadedRecipe
---@return sbx.Instruction[] instructions which name the images that its bases came to
---@return sbx.Base[]
---@return string[] identity
---@return table<string, string> dockerfiles
local function resolve_bases(recipe)
  local instructions, bases, identity = dockerfile.parse(recipe.source), {}, { recipe.fingerprint }
  local files = recipe.file and { [recipe.file.path] = recipe.file.hash } or {}
  dockerfile.replace_images(instructions, recipe.args, function(requested)
    local image, resolved = base.resolve(requested)
    image.underlies = image.underlies or not recipe.bases_are_held
    bases[#bases + 1], identity[#identity + 1] = resolved, image.id
    table.move(image.bases, 1, #image.bases, #bases + 1, bases)
    for file, hash in pairs(image.dockerfiles) do
      files[file] = hash
    end
    return image.name
  end)
  return instructions, bases, identity, files
end

---@param recipe sbx.LoadedRecipe
---@return sbx.Image
local function obtain_built(recipe)
  local instructions, bases, identity, files = resolve_bases(recipe)
  local name = "sbx-lua/image:" .. core.sha256(json.encode(identity)):sub(1, 32)
  local image = assert(store.obtain(name, function(handle)
    build(handle, name, recipe, instructions)
  end))
  image.bases, image.dockerfiles = bases, files
  return image
end

---@param recipe sbx.LoadedRecipe
---@return sbx.Image
function images.obtain_loaded(recipe)
  local stored, bases
  if recipe.made_from then
    local message = ("the image %s has gone since the run was launched"):format(recipe.from)
    stored, bases = errors.must(store.obtain(recipe.from), message, "no_image"), recipe.made_from
  elseif recipe.from then
    local resolved
    stored, resolved = base.resolve(recipe.from)
    bases = { resolved }
  else
    stored = obtain_built(recipe)
    bases = stored.bases
  end
  local image = { name = stored.name, id = stored.id, bases = bases, handle = stored.handle }
  image.dockerfiles = stored.dockerfiles
  return setmetatable(image, store.Image)
end

---The image for a recipe: found, pulled or built.
---@param recipe sbx.Recipe
---@return sbx.Image
function images.obtain(recipe)
  return images.obtain_loaded(recipes.load(recipe, "."))
end

---The image of a name that the caller chose. It is built if it is missing, or if forced.
---@param name string
---@param given sbx.Recipe with a Dockerfile
---@param force boolean
---@return sbx.Image
---@return boolean was_built
function images.obtain_as(name, given, force)
  local was_built = false
  local function make(handle)
    local recipe = recipes.load(given, ".")
    build(handle, name, recipe, (resolve_bases(recipe)))
    was_built = true
  end
  if force then
    make(engine.session().handle)
  end
  return assert(store.obtain(name, make)), was_built
end

---@param value any
---@return boolean
function images.is(value)
  return getmetatable(value) == store.Image
end

return images
