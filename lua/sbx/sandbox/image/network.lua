-- Lends builds and sandboxes the host's proxies, package indexes and certificates.
-- None of this is part of an image's identity, and no credential stays in the image.
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local network = {}

network.CERTIFICATES = "/.sbx/ca-certificates.pem"

-- Docker hands these to RUN without an ARG, and keeps them out of the image's history.
local PROXIES =
  "HTTP_PROXY http_proxy HTTPS_PROXY https_proxy ALL_PROXY all_proxy NO_PROXY no_proxy"

-- Only the proxy variables get that treatment, so a setting with a password in it rides in this
-- one, which nothing reads in capitals, and each RUN unpacks it.
local CARRIER = "FTP_PROXY"
local UNPACK = ('eval "$%s"; unset %s %s; '):format(CARRIER, CARRIER, CARRIER:lower())

local INDEXES = [[
  PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST
  UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL
  NPM_CONFIG_REGISTRY npm_config_registry GOPROXY GOSUMDB GONOSUMDB CONDA_CHANNEL_ALIAS
]]

local CERTIFICATE = "%-+BEGIN CERTIFICATE%-+[^-]*%-+END CERTIFICATE%-+"
local CERTIFICATE_VARIABLES = [[
  SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
  CARGO_HTTP_CAINFO CONDA_SSL_VERIFY MAMBA_SSL_VERIFY
]]

---@param names string
---@return table<string, string?>
local function from_environment(names)
  local values = {}
  for name in names:gmatch("%S+") do
    values[name] = validate.name(os.getenv(name))
  end
  return values
end

---@param key string a pattern
---@param ... string files, of which the first that sets the key counts
---@return string?
local function from_settings_file(key, ...)
  for _, path in ipairs { ... } do
    local value = ("\n" .. text.clean(fs.read(path) or "")):match("\n%s*" .. key .. "%s*=%s*(%S+)")
    if value then
      return value
    end
  end
end

---@return table<string, string?>
local function index_settings()
  local settings, home = from_environment(INDEXES), os.getenv("HOME") or ""
  local pip_files = { home .. "/.config/pip/pip.conf", home .. "/.pip/pip.conf", "/etc/pip.conf" }
  settings.PIP_INDEX_URL = settings.PIP_INDEX_URL
    or from_settings_file("index[-_]url", table.unpack(pip_files))
  if not (settings.UV_DEFAULT_INDEX or settings.UV_INDEX_URL) then
    settings.UV_DEFAULT_INDEX = settings.PIP_INDEX_URL
  end
  if not (settings.NPM_CONFIG_REGISTRY or settings.npm_config_registry) then
    settings.NPM_CONFIG_REGISTRY = from_settings_file("registry", home .. "/.npmrc")
  end
  return settings
end

local last_read = {} ---@type { bundle?: string, certificates?: string }

---The certificates of SSL_CERT_FILE, without any key that the file holds beside them.
---@return string?
function network.certificates()
  local path = validate.name(os.getenv("SSL_CERT_FILE"))
  if not path then
    return nil
  end
  local bundle, message = fs.read(path, { max_bytes = "16m" })
  bundle = bundle or errors.usage("SSL_CERT_FILE: %s", message)
  if bundle ~= last_read.bundle then
    local found = {}
    for certificate in text.clean(bundle):gmatch(CERTIFICATE) do
      found[#found + 1] = certificate .. "\n"
    end
    last_read = { bundle = bundle, certificates = table.concat(found) }
  end
  return last_read.certificates
end

---@param address string a URL from after its scheme, and the separator that follows it in a list
---@return string
local function address_without_login(address)
  local authority, rest = address:match "^([^/]*)(.*)"
  local host = authority:match "[^@]*$"
  -- What cannot be a port is the start of a password with a slash in it.
  if host:find "^[^[]*:%d*[^%d%s,|]" and rest:find "@" then
    host, rest = rest:match "[^@]*$", ""
  end
  return ((host .. rest):gsub("%?[^%s,|]*", ""):gsub("^([^/]*)/t/[^/%s,|]+", "%1"))
end

---A URL, or a list of them, without users, passwords, queries and conda's /t/TOKEN.
---@param setting string
---@return string
local function without_logins(setting)
  local before, address = setting:match "^(.*://)(.*)"
  if not before then
    return address_without_login(setting)
  end
  local earlier, scheme = before:match "^(.-)([%w+]*://)$"
  return without_logins(earlier) .. scheme .. address_without_login(address)
end

---@param setting string a URL, or a list of them
---@return boolean
function network.has_login(setting)
  return without_logins(setting) ~= setting
end

---@param name string
---@param setting string
---@return boolean
local function leads_to_loopback(name, setting)
  local address = ("//%s/"):format(without_logins(setting):lower())
  for _, host in ipairs { "localhost", "127%.[%d.]+", "%[::1%]", "0%.0%.0%.0" } do
    if address:find("//" .. host .. "[:/%s,|]") then
      return name:lower() ~= "no_proxy"
    end
  end
  return false
end

---@param settings table<string, string?>
---@return table<string, string>
local function usable_in_sandbox(settings)
  local usable = {}
  for name, setting in pairs(settings) do
    if not leads_to_loopback(name, setting) then
      usable[name] = without_logins(setting)
    end
  end
  return usable
end

---What a sandbox with a network is lent: no login, and nothing that is on the host's loopback.
---@param certificates_path string where the caller will write the certificates
---@return table<string, string> variables for package indexes and certificates
---@return table<string, string> proxies the host's proxy variables
---@return string? certificates
function network.for_sandbox(certificates_path)
  local variables, certificates = usable_in_sandbox(index_settings()), network.certificates()
  if certificates == "" then
    certificates = nil
  elseif certificates then
    for name in CERTIFICATE_VARIABLES:gmatch("%S+") do
      variables[name] = certificates_path
    end
  end
  return variables, usable_in_sandbox(from_environment(PROXIES)), certificates
end

---@class sbx.Loan
---@field args table<string, string>
---@field prologue? string for each RUN, to unpack the passwords
---@field host_network boolean whether a setting points at the host's own loopback
---@field withheld string[] the variables that were lent without their logins

---@class sbx.LoanTerms
---@field with_logins boolean
---@field copy_certificates? string the instruction that puts them at network.CERTIFICATES

---Adds lines before a stage's first RUN. A variable that the image sets is left as it is.
---@param file sbx.Dockerfile
---@param stage sbx.Stage
---@param names string[]
---@param terms sbx.LoanTerms
local function declare(file, stage, names, terms)
  for _, instruction in ipairs(stage.instructions) do
    if instruction.keyword == "RUN" then
      local unset = {}
      for _, name in ipairs(names) do
        if not instruction.scope.env[name] then
          table.insert(unset, name)
        end
      end
      if terms.copy_certificates then
        file:insert_before(instruction, terms.copy_certificates)
      end
      if unset[1] then
        file:insert_before(instruction, "ARG " .. table.concat(unset, " "))
      end
      return
    end
  end
end

---The names that it uses outside RUN, from where a value can reach the image or its history.
---@param file sbx.Dockerfile
---@return table<string, sbx.Instruction>
local function recorded_names(file)
  local names = {}
  for _, instruction in ipairs(file.instructions) do
    for name in (instruction.keyword == "RUN" and "" or instruction.rest):gmatch "[%w_]+" do
      names[name] = names[name] or instruction
    end
  end
  return names
end

---A command that gives a variable its login, unless the image has set it to something else.
---@param name string
---@param public string
---@param setting string
---@return string
local function restoring_login(name, public, setting)
  local command = "case ${%s-%s} in %s) export %s=%s; esac;"
  public = text.shell_word(public)
  return command:format(name, public, public, name, text.shell_word(setting))
end

---@param file sbx.Dockerfile
---@param needed sbx.Stages evaluated
---@param terms sbx.LoanTerms
---@return sbx.Loan
function network.lend(file, needed, terms)
  local proxies, declared, exports = from_environment(PROXIES), {}, {}
  local settings = tables.merge(index_settings(), proxies)
  for name in (terms.copy_certificates and CERTIFICATE_VARIABLES or ""):gmatch("%S+") do
    settings[name] = network.CERTIFICATES
  end
  local loan = { args = {}, host_network = false, withheld = {} }
  local recorded = recorded_names(file)
  for _, name in ipairs(text.sorted_keys(settings)) do
    local setting = settings[name]
    local public = without_logins(setting)
    if setting ~= public and not terms.with_logins then
      setting = public
      table.insert(loan.withheld, name)
    end
    if setting ~= public and (recorded[name] or not proxies[name]) then
      loan.args[name] = recorded[name] and public
      table.insert(exports, restoring_login(name, public, setting))
    elseif proxies[name] then
      loan.args[name] = setting
    else
      loan.args[name] = setting
      table.insert(declared, name)
    end
    loan.host_network = loan.host_network or leads_to_loopback(name, setting)
  end
  if exports[1] and recorded[CARRIER] then
    local problem = "%s carries your passwords to each RUN, and would put them in the image here"
    file:refuse(recorded[CARRIER], problem, CARRIER)
  elseif exports[1] then
    loan.args[CARRIER], loan.prologue = table.concat(exports), UNPACK
  end
  for _, stage in ipairs(needed) do
    declare(file, stage, declared, terms)
  end
  return loan
end

---buildx takes any proxy that it is not given from the user's config.json, password and all.
---@param args table<string, string>
function network.name_every_proxy(args)
  for name in (PROXIES .. " FTP_PROXY ftp_proxy"):gmatch("%S+") do
    args[name] = args[name] or args[name:upper()] or args[name:lower()] or ""
  end
end

return network
