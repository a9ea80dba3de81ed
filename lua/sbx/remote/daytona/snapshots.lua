-- The worker's image, as a snapshot that Daytona builds.
local Client = require "sbx.remote.daytona.client"
local json = require "sbx.util.json"

local snapshots = {}

local GIB = 1 << 30
local PATIENCES_FOR_A_BUILD = 6
local FAILED = { error = true, build_failed = true }

---@param client sbx.DaytonaClient
---@param name string
---@return { id: string, state: string, reason: string? }?
local function find(client, name)
  local reply = client:object { "GET", "/snapshots/%s", name, accepts = { 404 } }
  return reply
    and {
      id = Client.field("string", reply, "id"),
      state = Client.field("string", reply, "state"),
      reason = json.get("string", reply, "errorReason"),
    }
end

---@param client sbx.DaytonaClient
---@param image sbx.WorkerImage
---@return boolean ours false if someone else has just begun it
local function begin_build(client, image)
  local body = {
    name = image.name,
    buildInfo = { dockerfileContent = image.dockerfile },
    cpu = math.ceil(image.size.cpus),
    memory = math.ceil(image.size.memory / GIB),
    disk = math.ceil(image.size.disk / GIB),
    regionId = client.settings.target,
  }
  return client:request({ "POST", "/snapshots", json = body, accepts = { 409 } }).status ~= 409
end

---Goes by the id, since someone else may give the name to a new snapshot at any time.
---@param client sbx.DaytonaClient
---@param name string
---@param id string
local function remove(client, name, id)
  client:request { "DELETE", "/snapshots/%s", id, accepts = { 404 } }
  Client.await(client.settings.patience, function()
    local left = find(client, name)
    return not left or left.id ~= id, ("the snapshot %s is still being removed"):format(name)
  end)
end

---@param client sbx.DaytonaClient
---@param image sbx.WorkerImage
---@param force boolean
---@return boolean built
function snapshots.provide(client, image, force)
  local snapshot, built = find(client, image.name), false
  if snapshot and (force or FAILED[snapshot.state]) then
    remove(client, image.name, snapshot.id)
  elseif snapshot and snapshot.state == "active" then
    return false
  end
  Client.await(PATIENCES_FOR_A_BUILD * client.settings.patience, function()
    snapshot = find(client, image.name)
    local state = snapshot and snapshot.state or "missing"
    if not snapshot then
      built = begin_build(client, image) or built
    elseif FAILED[state] then
      Client.fail("Daytona could not build %s: %s", image.name, client:quote(snapshot.reason))
    elseif state == "inactive" then
      -- 400 is for one that another has activated, or that is still being put away.
      client:request { "POST", "/snapshots/%s/activate", snapshot.id, accepts = { 400, 404 } }
    end
    return state == "active",
      ("the snapshot %s is still %s"):format(image.name, client:quote(state))
  end)
  return built
end

---@param client sbx.DaytonaClient
---@param name string
---@return boolean was_there
function snapshots.remove(client, name)
  local snapshot = find(client, name)
  if snapshot then
    remove(client, name, snapshot.id)
  end
  return snapshot ~= nil
end

return snapshots
