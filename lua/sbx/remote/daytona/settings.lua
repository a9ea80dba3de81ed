-- What the environment says of the user's Daytona account.
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local settings = {}

---@class sbx.DaytonaSettings
---@field url string
---@field key string
---@field worker_key string with which a worker removes itself
---@field organisation? string
---@field target? string the region
---@field lag number seconds by which a list may be behind
---@field patience number seconds that anything but a build may take

---The value is never shown, since it may be a key.
---@param name string
---@return string?
local function word(name)
  local value = text.clean(os.getenv(name) or ""):match "^%s*(.-)%s*$"
  if value:find "[^!-~]" then
    errors.usage("%s has a space, or a character that is not printable ASCII", name)
  end
  return value ~= "" and value or nil
end

---@param name string
---@param default string
---@return number
local function duration(name, default)
  return validate.value(word(name) or default, validate.duration, name, errors.usage)
end

---@return sbx.DaytonaSettings
function settings.read()
  local key = word "DAYTONA_API_KEY"
    or errors.usage "set DAYTONA_API_KEY to a key from Daytona's dashboard"
  local url = (word "DAYTONA_API_URL" or "https://app.daytona.io/api"):gsub("/+$", "")
  if not url:find "^https?://[^/@?#]+$" and not url:find "^https?://[^/@?#]+/[^?#]*$" then
    errors.usage "DAYTONA_API_URL must be an http or https URL with no user, password or query"
  end
  return {
    url = url,
    key = key,
    worker_key = word "SBX_DAYTONA_WORKER_KEY" or key,
    organisation = word "DAYTONA_ORGANIZATION_ID",
    target = word "DAYTONA_TARGET",
    lag = duration("SBX_DAYTONA_LAG", "10s"),
    patience = duration("SBX_DAYTONA_PATIENCE", "10m"),
  }
end

return settings
