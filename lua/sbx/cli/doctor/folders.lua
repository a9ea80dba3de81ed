-- The folders that a run writes to.
local core = require "sbx.core"
local disk = require "sbx.cli.doctor.disk"
local fs = require "sbx.host.fs"
local validate = require "sbx.util.validate"

local FOR_FILES = 512 << 20

---A folder that is missing would be made in this one.
---@param path string
---@return string
local function nearest_existing(path)
  return fs.kind(path) and path or nearest_existing(path:match "^(.+)/" or path:match "^/" or ".")
end

---@param path string
---@param holds string
---@param wanted integer
---@param mend string
---@return sbx.Finding
local function examine(path, holds, wanted, mend)
  path = nearest_existing(path)
  path = fs.real_path(path) or path
  if fs.kind(path) ~= "folder" or not core.may_write(path) then
    local fact = ("%s is no folder that you may write to, for %s"):format(path, holds)
    return { level = "FAIL", subject = "disk", fact = fact, mend = mend }
  end
  return disk.examine { path = path, holds = holds, wanted = wanted, mend = mend }
end

---@type sbx.Examination
return function(_, report)
  report(examine("runs", "run folders", FOR_FILES, "give --out a folder elsewhere"))
  local cache, problem = core.cache_folder()
  local mend = "name another folder in XDG_CACHE_HOME"
  report(
    cache and examine(cache, "the cache and the local engine", disk.FOR_A_SANDBOX, mend)
      or { level = "FAIL", subject = "disk", fact = problem, mend = mend }
  )
  local temporary = validate.name(os.getenv "TMPDIR") or "/tmp"
  report(examine(temporary, "temporary files", FOR_FILES, "name another folder in TMPDIR"))
end
