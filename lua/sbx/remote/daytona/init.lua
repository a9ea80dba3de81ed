-- Daytona as a platform for `sbx-lua remote`, through its REST API.
local Client = require "sbx.remote.daytona.client"
local Helper = require "sbx.remote.daytona.helper"
local crews = require "sbx.remote.daytona.crew"
local settings = require "sbx.remote.daytona.settings"
local snapshots = require "sbx.remote.daytona.snapshots"
local validate = require "sbx.util.validate"
local volume = require "sbx.remote.daytona.volume"
local worker = require "sbx.remote.daytona.worker"

local DEFAULT_VOLUME = "sbx-vault"

local volume_name = validate.rule("up to 63 letters, digits, '-' and '_'", function(name)
  return #name <= 63 and name:match "^%w[%w_-]*$"
end)

---@class sbx.DaytonaProvider: sbx.Provider
---@field package client sbx.DaytonaClient
---@field package vault string the volume's name
local Provider = {}
Provider.__index = Provider

---@return string
function Provider.recipe()
  return worker.RECIPE
end

---@param image sbx.WorkerImage
---@param force boolean
---@return boolean
function Provider:provision(image, force)
  return snapshots.provide(self.client, image, force)
end

---@param image sbx.WorkerImage
---@return boolean
function Provider:deprovision(image)
  return snapshots.remove(self.client, image.name)
end

---@return sbx.Helper
function Provider:helper()
  local labels = { ["sbx.role"] = "helper", ["sbx.vault"] = self.vault }
  return Helper.start(self.client, labels, volume.provide(self.client, self.vault))
end

---@param crew sbx.Crew
---@return table<integer, string>
function Provider:start(crew)
  return crews.start(self.client, self.vault, volume.provide(self.client, self.vault), crew)
end

---@return sbx.Presence[]
function Provider:workers()
  return crews.list(self.client, self.vault)
end

---@param run string
function Provider:stop(run)
  crews.stop(self.client, self.vault, run)
end

---@type sbx.Platform
return {
  FLAGS = {
    { "--volume NAME", "The volume that is the vault.", volume_name, default = DEFAULT_VOLUME },
  },
  SIZE = { cpus = 2, memory = 4 << 30, disk = 10 << 30 },
  ENGINE = "docker",
  -- An engine inside a container tells the size of the machine under it.
  JOBS = 2,
  open = function(given)
    local account, vault = settings.read(), given.volume or DEFAULT_VOLUME
    return setmetatable({
      title = ("Daytona at %s, volume %s"):format(account.url, vault),
      lag = account.lag,
      client = Client.new(account),
      vault = vault,
    }, Provider)
  end,
}
