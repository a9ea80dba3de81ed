-- Branches and tags move, so data is cached by commit. Each name's last commit is kept for offline.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local log = require "sbx.util.log"
local text = require "sbx.util.text"

local revisions = {}

---@param revision any
---@return boolean
function revisions.is_commit(revision)
  return type(revision) == "string" and #revision == 40 and not revision:find "%X"
end

---`ask` gives the commit, or nil and why it got no answer. It is told whether one can be spared.
---@param place string the repository's URL
---@param revision string
---@param title string
---@param ask fun(has_fallback: boolean): string?, string?
---@return string commit
function revisions.resolve(place, revision, title, ask)
  if revisions.is_commit(revision) then
    return revision:lower()
  end
  local key = core.sha256(text.without_passwords(place) .. "\n" .. revision)
  local path = errors.must(core.cache_folder()) .. "/revisions/" .. key
  local last = fs.read(path)
  local commit, problem = ask(revisions.is_commit(last))
  if commit and commit ~= last then
    local _ <close> = errors.must(core.lock(path))
    fs.write(path .. ".partial", commit)
    errors.must(os.rename(path .. ".partial", path))
  elseif not commit and last and revisions.is_commit(last) then
    log.line(
      "Warning: %s is out of reach (%s), so its last known commit %s is used.",
      title,
      problem,
      last:sub(1, 12)
    )
    return last
  end
  return commit or errors.usage("cannot fetch %s (%s)", title, problem)
end

return revisions
