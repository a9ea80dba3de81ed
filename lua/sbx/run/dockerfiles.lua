-- The Dockerfiles that a score rests on. A suite's hash leaves out those beyond its own folder.
local differences = require "sbx.run.differences"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local recipes = require "sbx.sandbox.image.recipe"
local scripts = require "sbx.suite.script"
local text = require "sbx.util.text"

local dockerfiles = {}

---@param path string
---@param folder string both are real paths
---@return string
local function relative(path, folder)
  local up = ""
  folder = folder:gsub("/?$", "/", 1)
  while path:sub(1, #folder) ~= folder do
    folder, up = folder:match "^(.*/)[^/]+/$", up .. "../"
  end
  return up .. path:sub(#folder + 1)
end

---Paths start at the script's folder, so that they hold when a suite moves with its Dockerfiles.
---@param used table<string, string> hashes by real path
---@param script string
---@return table<string, string>?
function dockerfiles.for_result(used, script)
  local recorded, own = {}, script:match "[^/]*$":gsub("%.lua$", "") .. "/"
  for file, hash in pairs(used) do
    local path = relative(file, fs.real_path(scripts.folder(script)) or "/")
    recorded[path] = path:sub(1, #own) ~= own and hash or nil
  end
  return next(recorded) and recorded
end

---@param relied_on table<string, string> hashes by path, to which this adds
---@param result sbx.TrialResult
function dockerfiles.gather(relied_on, result)
  for path, hash in pairs(json.get("table", result, "dockerfiles") or {}) do
    relied_on[tostring(path)] = tostring(hash)
  end
end

---One that is gone is no change: it fails only the trials that still need it.
---@param relied_on table<string, string> hashes by path
---@param script string
---@return string[]
function dockerfiles.changes(relied_on, script)
  local found = {}
  for _, path in ipairs(text.sorted_keys(relied_on)) do
    local file, old = scripts.folder(script) .. "/" .. path, relied_on[path]
    local source = fs.kind(file) == "file" and recipes.read_dockerfile(file)
    local new = source and recipes.dockerfile_hash(source)
    if new and not scripts.score_alike(script, old, new) then
      local what = ("scores rest on %s, which has changed: its hash"):format(text.line(path, 200))
      table.insert(found, differences.change(what, old, new))
    end
  end
  return found
end

return dockerfiles
