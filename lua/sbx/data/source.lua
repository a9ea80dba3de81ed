-- Where data comes from: a path, a git repository, a dataset on the hub, or one file on the web.
local download = require "sbx.data.download"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local git = require "sbx.data.git"
local hub = require "sbx.data.hub"
local Include = require "sbx.data.include"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local source = {}

---@class sbx.Source
---@field path string a folder, or the one file that was named
---@field revision? string a commit

---@class sbx.SourceOptions
---@field include? string[] globs of the files and folders that are needed
---@field file? string the one file of a dataset on the hub that is needed
---@field sha256? string of that file, or of the one at an HTTP URL

local OPTIONS = {
  include = validate.list(validate.name),
  file = validate.name,
  sha256 = validate.rule("a SHA-256 in hexadecimal", function(value)
    return type(value) == "string" and #value == 64 and not value:find "%X" and value:lower()
  end),
}

---A password with a bare "/" would be taken for a host and a path, and be shown as those.
---@param url string
local function check_login(url)
  local host = url:match("://([^/]*)"):gsub("^.*@", ""):gsub("^%b[]", "")
  if host:find ":%d*%D" then
    errors.usage "the data's URL has a bad port, or a password with a / that must be written %2F"
  end
end

---@param spec string
---@param given? sbx.SourceOptions
---@return sbx.Source
function source.open(spec, given)
  validate.value(spec, validate.name, "sbx.data.source: the source")
  local options = validate.fields(given, OPTIONS, "sbx.data.source") ---@type sbx.SourceOptions
  local is_on_hub, is_url = spec:find "^hf:", spec:find "^%a[%w+]*://"
  if options.file and (options.include or not is_on_hub) then
    errors.misuse "sbx.data.source: file is for an hf: source, in place of include"
  elseif options.sha256 and not (options.file or spec:find "^https?://") then
    errors.misuse "sbx.data.source: sha256 is for one file, on the hub or at an HTTP URL"
  elseif is_url then
    check_login(spec)
  end

  if is_on_hub and options.file then
    return hub.file(spec, options.file, options.sha256)
  elseif is_on_hub then
    return hub.folder(spec, Include.new(options.include))
  elseif options.sha256 then
    local title = text.without_passwords(spec):gsub("[?#].*", ""):match "[^/]*$"
    return { path = download.file { url = spec, title = title, sha256 = options.sha256 } }
  elseif fs.kind(spec) then
    return { path = spec }
  elseif is_url or spec:find "^[%w._-]+@[%w.-]+:" then
    return git.folder(spec, Include.new(options.include))
  end
  return errors.usage(
    "%s does not exist; name a file, a folder, a git URL or hf:OWNER/NAME@REV",
    spec
  )
end

return source
