-- The vault, as a volume.
local Client = require "sbx.remote.daytona.client"
local json = require "sbx.util.json"
local provider = require "sbx.remote.provider"

local volume = {}

---Makes the volume if there is none, and waits until it is ready.
---@param client sbx.DaytonaClient
---@param name string
---@return table[] mounts for a new sandbox
function volume.provide(client, name)
  local lookup = { "GET", "/volumes/by-name/%s", name, accepts = { 404 } }
  local creation = { "POST", "/volumes", json = { name = name }, accepts = { 400, 409 } }
  local id = Client.await(client.settings.patience, function()
    local found = client:object(lookup)
    if not found then
      -- A name that someone else has just taken may be refused like any bad request.
      local response = client:request(creation)
      found = client:object(lookup)
      if not found and response.status == 400 then
        client:refuse(creation, response)
      end
    end
    local state = json.get("string", found, "state") or "missing"
    if state == "error" then
      local reason = client:quote(json.get("string", found, "errorReason"))
      Client.fail("the volume %s has failed: %s", name, reason)
    end
    return state == "ready" and Client.field("string", found, "id"),
      ("the volume %s is still %s"):format(name, client:quote(state))
  end)
  return { { volumeId = id, mountPath = provider.VAULT } }
end

return volume
