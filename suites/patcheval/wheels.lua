-- Spares each build its downloads. The wheels that `uv sync` would fetch come from the host's cache
-- instead, and the build's copy of uv.lock points at them.
local download = require "patcheval.download"
local sbx = require "sbx"

local wheels = {}

-- Prints the machine, and then the Python and the packages that the command would install.
local DRY_RUN = 'uname -m; UV_OFFLINE=1 "$@" --dry-run 2>&1'

---@param tools sbx.Image
---@param source sbx.Tree
---@param command string[]
---@return string
local function dry_run(tools, source, command)
  local key = sbx.sha256(sbx.json.encode { tools.id, source:hash(), command })
  local folder = sbx.fs.cached("patcheval/plans/" .. key, function(partial)
    local box <close> = sbx.sandbox { image = tools, cwd = "/opt/project" }
    assert(box:upload(source, "/opt/project"))
    local result = box:exec { "sh", "-c", DRY_RUN, "sh", table.unpack(command) }
    sbx.fs.write(partial .. "/plan", result.stdout)
  end)
  return (assert(sbx.fs.read(folder .. "/plan")))
end

---@param name string
---@param version string
---@return string
local function release_of(name, version)
  return name:lower():gsub("[-_.]+", "-") .. " " .. version
end

---A test of whether a wheel may be one that the plan installs. A wrong no leaves the download to
---uv, and a wrong yes costs one download.
---@param plan string
---@return fun(file: string): boolean
local function wanted_by(plan)
  local machine, minor = plan:match("^%S*"), tonumber(plan:match("CPython 3%.(%d+)") or 0)
  local releases = {}
  for name, version in plan:gmatch("\n %+ (%S+)==(%S+)") do
    releases[release_of(name, version)] = true
  end
  return function(file)
    local name, version = file:match("^([^-]+)%-([^-]+)%-")
    local python, abi, platform = file:match("%-([^-]+)%-([^-]+)%-([^-]+)%.whl$")
    if not (name and python and releases[release_of(name, version)]) then
      return false
    end
    local is_stable = abi == "abi3" and tonumber(python:match("^cp3(%d+)") or 0) <= minor
    return (abi == "none" or abi == "cp3" .. minor or is_stable)
      and (platform == "any" or platform:find("^manylinux.*_" .. machine .. "$") ~= nil)
  end
end

---@param tools sbx.Image
---@param source sbx.Tree
---@param command string[] the recipe's sync_command
---@return sbx.Tree files to lay over the build's context
function wheels.prefetch(tools, source, command)
  local files, lock = sbx.tree(), source:read("uv.lock")
  if not lock or command[1] ~= "uv" or command[2] ~= "sync" then
    return files
  end
  local is_wanted = wanted_by(dry_run(tools, source, command))
  local pointed = lock:gsub(
    '{ url = "(https?://[^"]+)", hash = "sha256:(%x+)"',
    function(url, sha256)
      local file = url:match("[^/]*$")
      if file:find("^[%w._-]+$") and is_wanted(file) then
        files:write("wheels/" .. file, (assert(download.read(url, { sha256 = sha256 }))))
        return ('{ url = "file:///opt/wheels/%s", hash = "sha256:%s"'):format(file, sha256)
      end
    end
  )
  return files:write("project/uv.lock", pointed)
end

return wheels
