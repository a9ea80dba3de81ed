-- The variables that workers are given. Their values go to the platform, and never to the vault.
local Endpoint = require "sbx.model.endpoint"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local models = require "sbx.run.models"
local record = require "sbx.results.record"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local secrets = {}

local ENDPOINT = "OPENAI_BASE_URL"

---Whatever follows an equals sign may be a secret, so a refusal does not quote it.
---@param name string
---@return string
local function value_of(name)
  if not name:find "^[%a_][%w_]*$" then
    errors.usage "--env takes the name of a variable, and not its value"
  end
  return os.getenv(name) or errors.usage("the workers are to have %s, which is not set", name)
end

---@param names string[]
---@return table<string, string>
local function read(names)
  local values = {}
  for _, name in ipairs(names) do
    values[name] = value_of(name)
  end
  return values
end

---@param url string
---@return boolean
local function is_loopback(url)
  local authority = text.without_passwords(url):lower():match "//([^/?#]*)"
  local host = (authority:match "^%[(.*)%]" or authority:match "^[^:]*"):gsub("%.$", "")
  local ipv4 = host:gsub("^[0:]*:ffff:", "")
  return ("." .. host):find "%.localhost$" ~= nil
    or host == "ip6-localhost"
    or host:find "^[0:]*:0*1?$" ~= nil
    or ipv4:find "^127%.[%d.]+$" ~= nil
    or ipv4:find "^[0.]+$" ~= nil
end

---@param model sbx.Model
---@param values table<string, string> takes its key and its headers
local function add_model(model, values)
  local endpoint, settings = model.endpoint, model.endpoint.settings
  if is_loopback(settings.base_url) then
    local mend = "give an address that it reaches"
    errors.usage(
      "%s is on loopback, which on a worker is the worker itself; %s",
      endpoint:address(),
      mend
    )
  end
  local own_url = (model.configured or {}).base_url
  if own_url and record.without_secrets(own_url) ~= own_url then
    local problem = "the base_url of '%s' has a password or a query, which the vault must not keep"
    errors.usage(problem .. "; give it as --base-url", model.name)
  end
  for _, name in pairs(settings.headers) do
    values[name] = os.getenv(name)
  end
  if settings.api_key_env then
    values[settings.api_key_env] = validate.name(os.getenv(settings.api_key_env))
  end
end

---What --env names, the agent's own variables, the keys, and a URL that has a secret in it.
---@param setup sbx.Setup
---@param names string[]
---@return table<string, string>
---@return boolean? has_secret_url
function secrets.gather(setup, names)
  local values = read(names)
  for name, value in pairs(read((setup.agent_settings.access or {}).env or {})) do
    values[name] = value
  end
  for _, model in ipairs(models.all(setup.models)) do
    add_model(model, values)
  end
  local url = setup.models.endpoint and setup.models.endpoint.settings.base_url
  if url and record.has_secrets(url) then
    values[ENDPOINT] = url
    return values, true
  end
  return values, url and false
end

---The same variables again. The key must not follow a variable that names another endpoint today.
---@param manifest sbx.Manifest
---@return table<string, string>
function secrets.gather_again(manifest)
  local values = read(manifest.setup.secrets)
  if manifest.setup.has_secret_url then
    local was = json.get("string", manifest.record, "endpoint", "base_url")
    local is = Endpoint.new { base_url = values[ENDPOINT] or "", headers = {} }:address()
    if is ~= was then
      local mend = "set it to the run's URL, with its password or query"
      errors.usage("the run's endpoint is %s, and %s names %s; %s", was, ENDPOINT, is, mend)
    end
  end
  return values
end

return secrets
