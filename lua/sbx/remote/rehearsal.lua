-- Loads the suite from its bundle on this machine, so that what would fail every worker fails once.
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local host = require "sbx.host.exec"
local layout = require "sbx.remote.layout"
local text = require "sbx.util.text"
local worker = require "sbx.remote.worker"

---The variables that describe a machine, of which a worker has its own.
local OF_THE_MACHINE = {
  "^PATH$",
  "^HOME$",
  "^TMPDIR$",
  "^XDG_",
  "^LD_",
  "^LUA_",
  "^SSL_CERT_",
  "_PROXY$",
  "^DOCKER_",
  "^SBX_ENGINE$",
}

---@return string[] names
local function personal_variables()
  local names = {}
  for name in errors.must(fs.read "/proc/self/environ"):gmatch "([^=\0]+)=[^\0]*" do
    local is_kept = false
    for _, pattern in ipairs(OF_THE_MACHINE) do
      is_kept = is_kept or name:upper():find(pattern) ~= nil
    end
    names[#names + 1] = not is_kept and name or nil
  end
  return names
end

---@param tree sbx.Tree
---@param manifest sbx.Manifest
---@param secrets table<string, string>
return function(tree, manifest, secrets)
  local folder <close> = fs.temporary_folder()
  local home = errors.must(fs.real_path(folder.path))
  tree:save(home)
  fs.write(home .. "/" .. layout.MANIFEST, manifest:encode())
  local argv = { errors.must(fs.real_path "/proc/self/exe"), "remote", worker.ACTION, "load", home }
  local result = host.exec(argv, { env = secrets, unset = personal_variables() })
  if not result.ok then
    local cause = text.line(result.stderr:match "sbx%-lua: ([^\n]*)" or result.stderr, 1000)
    local mend = "If it reads other files or variables, name them with --upload or --env."
    errors.usage("a worker could not load the suite: %s\n%s", cause, mend)
  end
end
