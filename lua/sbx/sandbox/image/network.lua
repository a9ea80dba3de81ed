-- Lends a build the host's way out to the world: its proxies, package indexes and certificates.
-- None of this is part of an image's identity, and no credential stays in the image.
local dockerfile = require "sbx.sandbox.image.dockerfile"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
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
local UNPACK = ('eval "$%s"; unset %s; '):format(CARRIER, CARRIER)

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

---@param run sbx.Instruction
local function unpack_credentials(run)
  local flags, command = dockerfile.split_flags(run)
  if command:find('^%[%s*"') then
    local script = (UNPACK .. 'exec "$@"'):gsub('"', '\\"')
    run.rest = ('%s["/bin/sh", "-c", "%s", "sh", %s'):format(flags, script, command:sub(2))
  elseif command:find("^<<%S+%s*$") then
    run.rest = flags .. UNPACK .. "sh -e " .. command
  else
    run.rest = flags .. UNPACK .. command
  end
end

---@param instructions sbx.Instruction[]
---@param preamble sbx.Instruction[] goes before the first RUN of each stage
---@param has_credentials boolean
---@return sbx.Instruction[]
local function prepare_runs(instructions, preamble, has_credentials)
  local prepared, pending = {}, {}
  for _, instruction in ipairs(instructions) do
    if instruction.keyword == "FROM" then
      pending = preamble
    elseif instruction.keyword == "RUN" then
      table.move(pending, 1, #pending, #prepared + 1, prepared)
      pending = {}
      if has_credentials then
        unpack_credentials(instruction)
      end
    end
    prepared[#prepared + 1] = instruction
  end
  return prepared
end

---@param instructions sbx.Instruction[]
---@param certificate_source? string what COPY takes the certificates from
---@return sbx.Instruction[] instructions
---@return table<string, string?> args
---@return boolean host_network whether a setting points at the host's own loopback
function network.lend(instructions, certificate_source)
  local args, declared, exports, preamble = from_environment(PROXIES), {}, {}, {}
  local settings = index_settings()
  if certificate_source then
    preamble[1] = { keyword = "COPY", rest = certificate_source .. " " .. network.CERTIFICATES }
    for name in CERTIFICATE_VARIABLES:gmatch("%S+") do
      settings[name] = network.CERTIFICATES
    end
  end
  for _, name in ipairs(text.sorted_keys(settings)) do
    if settings[name]:find("@") then
      exports[#exports + 1] = ("export %s='%s';"):format(name, settings[name]:gsub("'", "'\\''"))
    else
      declared[#declared + 1], args[name] = name, settings[name]
    end
  end
  args[CARRIER] = exports[1] and table.concat(exports)
  preamble[#preamble + 1] = declared[1] and { keyword = "ARG", rest = table.concat(declared, " ") }

  local host_network = false
  for name, value in pairs(args) do
    local address = name:lower() ~= "no_proxy" and "/" .. value or ""
    host_network = host_network
      or (address:find("[/@]localhost[:/]") or address:find("[/@]127%.%d")) ~= nil
  end
  return prepare_runs(instructions, preamble, #exports > 0), args, host_network
end

return network
