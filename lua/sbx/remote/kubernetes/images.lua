-- The images of workers and helpers, which the Kubernetes engine keeps in the registry.
local concurrent = require "sbx.util.concurrent"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local host = require "sbx.host.exec"
local jobs = require "sbx.remote.kubernetes.jobs"
local kubectl = require "sbx.remote.kubernetes.kubectl"
local sandbox_images = require "sbx.sandbox.image"
local store = require "sbx.sandbox.image.store"
local trees = require "sbx.host.tree"

local images = {}

---Needs no more than a helper does, and `deprovision` leaves it.
images.HELPER = "debian:bookworm-slim"

local RECIPE = ([[
COPY kubectl /usr/local/bin/kubectl
RUN kubectl version --client \
 || { echo "The kubectl on PATH must work alone in an image; a shim or a snap does not."; exit 1; }
RUN useradd --non-unique --uid %d --home-dir /tmp worker
USER %d
]]):format(jobs.USER, jobs.USER)

---@return string
---@return sbx.Tree
function images.recipe()
  local found = host.exec { "sh", "-c", "command -v kubectl" }
  local path = found.ok and found.stdout:match "[^\n]*" or kubectl.refuse_missing()
  return RECIPE, trees.new():write("kubectl", errors.must(fs.read(path)), tonumber("755", 8))
end

---Opens the engine for a `<close>` variable. No trial runs on it, so its limits do not matter.
---@param registry string
---@return table
local function borrow_engine(registry)
  local restore = engine.set_aside()
  local settings = { engine = "kubernetes", registry = registry, allow_unenforced = true }
  settings.ephemeral = false
  engine.configure(settings)
  return concurrent.defer(function()
    local _ <close> = concurrent.defer(restore)
    engine.close()
  end)
end

---@class sbx.PublishedImage
---@field reference string by digest
---@field login string the registry's, as a Docker config.json

---@param registry string
---@param image sbx.WorkerImage
---@param force boolean
---@return sbx.PublishedImage
---@return boolean was_built
function images.provide(registry, image, force)
  local _ <close> = borrow_engine(registry)
  local recipe = { dockerfile = image.dockerfile, context = image.context }
  local stored, was_built = sandbox_images.obtain_as(image.name, recipe, force)
  local login = errors.must(engine.session().handle:registry_login())
  return { reference = assert(stored.handle:reference()), login = login }, was_built
end

---@param registry string
---@param name string
---@return boolean was_there
function images.remove(registry, name)
  local _ <close> = borrow_engine(registry)
  return store.obtain(name) ~= nil and errors.must(engine.session().handle:remove(name))
end

---@param registry string
---@return string reference
function images.provide_for_helpers(registry)
  local _ <close> = borrow_engine(registry)
  return assert(sandbox_images.obtain({ from = images.HELPER }).handle:reference())
end

return images
