-- Kubernetes as a platform for `sbx-lua remote`, through kubectl.
local capacity = require "sbx.remote.kubernetes.capacity"
local errors = require "sbx.util.errors"
local images = require "sbx.remote.kubernetes.images"
local kubectl = require "sbx.remote.kubernetes.kubectl"
local validate = require "sbx.util.validate"
local vault = require "sbx.remote.kubernetes.vault"
local workers = require "sbx.remote.kubernetes.workers"

local VAULT_SIZE, VAULT_ACCESS = 20 << 30, "ReadWriteMany"

---@class sbx.KubernetesProvider: sbx.Provider
---@field package registry? string
---@field package claim sbx.ClaimSettings
---@field package at_once? integer
---@field package provisioned table<string, sbx.PublishedImage> by name
local Provider = { recipe = images.recipe, workers = workers.list }
Provider.__index = Provider

---@package
---@return string
function Provider:needed_registry()
  return self.registry
    or errors.usage "name a registry that the nodes can pull from, with --registry or SBX_REGISTRY"
end

---@param image sbx.WorkerImage
---@param force boolean
---@return boolean
function Provider:provision(image, force)
  local published, was_built = images.provide(self:needed_registry(), image, force)
  self.provisioned[image.name] = published
  return was_built
end

---@param image sbx.WorkerImage
---@return boolean
function Provider:deprovision(image)
  return images.remove(self:needed_registry(), image.name)
end

---@return sbx.Helper
function Provider:helper()
  return vault.helper(self.claim, self.registry)
end

---@param launch sbx.WorkerGroup
---@return table<integer, string>
function Provider:start(launch)
  local failure = workers.start(launch, {
    image = assert(self.provisioned[launch.image.name]),
    registry = self:needed_registry(),
    at_once = self.at_once or capacity.for_workers(launch),
  })
  local failures = {}
  for _, number in ipairs(launch.numbers) do
    failures[number] = failure
  end
  return failures
end

---@param run string
function Provider.stop(_, run)
  workers.stop(run)
end

---@type sbx.Platform
return {
  FLAGS = {
    { "--registry HOST/PATH", "Where images are kept; also SBX_REGISTRY." },
    {
      "--workers-at-once N",
      ("The rest wait their turn. Default: %d, or fewer if memory is short."):format(capacity.MOST),
      validate.integer(1, 100000),
    },
    { "--vault-class NAME", "The storage class of a new vault. Default: the cluster's." },
    { "--vault-size SIZE", "The size of a new vault. Default: 20G.", validate.size },
    {
      "--vault-access MODE",
      "ReadWriteMany (the default), or on a cluster of one node ReadWriteOnce.",
      validate.one_of { VAULT_ACCESS, "ReadWriteOnce" },
    },
  },
  SIZE = { cpus = 1, memory = 1 << 30, disk = 2 << 30 },
  ENGINE = "kubernetes",
  JOBS = 1,
  LENDS_IMAGES = true,
  open = function(given)
    return setmetatable({
      title = ("Kubernetes (context %s, namespace %s)"):format(kubectl.place()),
      lag = 0,
      registry = given.registry or validate.name(os.getenv "SBX_REGISTRY"),
      claim = {
        class = given.vault_class,
        size = given.vault_size or VAULT_SIZE,
        access = given.vault_access or VAULT_ACCESS,
      },
      at_once = given.workers_at_once,
      provisioned = {},
    }, Provider)
  end,
}
