-- The vault: one persistent volume claim, which also names the image of its helpers.
local Helper = require "sbx.remote.kubernetes.helper"
local errors = require "sbx.util.errors"
local images = require "sbx.remote.kubernetes.images"
local jobs = require "sbx.remote.kubernetes.jobs"
local kubectl = require "sbx.remote.kubernetes.kubectl"

local vault = {}

local HELPER_IMAGE = "sbx-helper-image"

---@class sbx.ClaimSettings
---@field class? string
---@field size integer
---@field access string

---@return table<string, string>?
local function find_claim()
  local fields =
    { class = ".spec.storageClassName", image = ".metadata.annotations." .. HELPER_IMAGE }
  return kubectl.rows({ "pvc", "--field-selector=metadata.name=" .. jobs.CLAIM }, fields)[1]
end

---@param settings sbx.ClaimSettings
---@return table<string, string> claim ours, or that of whoever was quicker
local function make_claim(settings)
  local _, complaint = kubectl.create {
    apiVersion = "v1",
    kind = "PersistentVolumeClaim",
    metadata = { name = jobs.CLAIM, labels = { ["sbx.role"] = "vault" } },
    spec = {
      accessModes = { settings.access },
      storageClassName = settings.class,
      resources = { requests = { storage = tostring(settings.size) } },
    },
  }
  return find_claim() or kubectl.fail("cannot make the vault: %s", complaint or "it was deleted")
end

---@param failure sbx.Error
---@return boolean
local function cannot_pull(failure)
  return failure.code == "no_image"
end

---Makes the vault if need be. Without a registry or a recorded image, nodes pull Debian's own.
---@param settings sbx.ClaimSettings
---@param registry? string
---@return sbx.Helper
function vault.helper(settings, registry)
  local claim = find_claim() or make_claim(settings)
  if settings.class and settings.class ~= claim.class then
    local message = "the vault exists, with the storage class '%s'; leave out --vault-class"
    errors.usage(message, claim.class)
  end
  local known = claim.image ~= "" and claim.image or not registry and images.HELPER
  if known then
    local helper, problem = errors.returning(cannot_pull, function()
      return Helper.start(known)
    end)
    if helper or not registry then
      return helper or errors.usage("give --registry, for an image to read the vault: %s", problem)
    end
  end
  local image = images.provide_for_helpers(assert(registry))
  kubectl.run { "annotate", "--overwrite", "pvc", jobs.CLAIM, HELPER_IMAGE .. "=" .. image }
  return Helper.start(image)
end

return vault
