-- From a recipe to an image. Its name is a hash of all that went into it, so it is built once.
local Dockerfile = require "sbx.sandbox.image.dockerfile"
local base = require "sbx.sandbox.image.base"
local build = require "sbx.sandbox.image.build"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local recipes = require "sbx.sandbox.image.recipe"
local stages = require "sbx.sandbox.image.stages"
local store = require "sbx.sandbox.image.store"

local images = {}

---A recipe whose bases are at hand.
---@class sbx.ResolvedRecipe
---@field recipe sbx.LoadedRecipe
---@field file sbx.Dockerfile which names the images that its bases came to
---@field stages sbx.Stages
---@field bases sbx.Base[]
---@field identity string[]
---@field dockerfiles table<string, string>
---@field has_third_party? boolean in the recipe or under it, whose programs its RUN would start

---@param recipe sbx.LoadedRecipe
---@return sbx.ResolvedRecipe
local function resolve(recipe)
  local bases, identity = {}, { recipe.fingerprint }
  local files = recipe.file and { [recipe.file.path] = recipe.file.hash } or {}
  local file = Dockerfile.parse(recipe.source, recipe.file and recipe.file.path)
  if stages.uses_automatic(file) then
    -- An image that the first release left in the cache may have been built without them.
    table.insert(identity, stages.AUTOMATIC.TARGETPLATFORM)
  end
  local has_third_party = recipe.third_party
  local needed = stages.resolve(file, recipe.args, function(requested)
    local image, resolved = base.resolve(requested)
    image.underlies = image.underlies or not recipe.bases_are_held
    has_third_party = has_third_party or image.has_third_party
    bases[#bases + 1], identity[#identity + 1] = resolved, image.id
    table.move(image.bases, 1, #image.bases, #bases + 1, bases)
    for path, hash in pairs(image.dockerfiles) do
      files[path] = hash
    end
    return image
  end)
  return {
    recipe = recipe,
    file = file,
    stages = needed,
    bases = bases,
    identity = identity,
    dockerfiles = files,
    has_third_party = has_third_party,
  }
end

---@param recipe sbx.LoadedRecipe
---@return sbx.Image
local function obtain_built(recipe)
  local resolved = resolve(recipe)
  local name = "sbx-lua/image:" .. core.sha256(json.encode(resolved.identity)):sub(1, 32)
  local image = assert(store.obtain(name, function(handle)
    build.image(handle, name, resolved)
  end))
  image.bases, image.dockerfiles = resolved.bases, resolved.dockerfiles
  image.has_third_party = resolved.has_third_party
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
    build.image(handle, name, resolve(recipes.load(given, ".")))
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
