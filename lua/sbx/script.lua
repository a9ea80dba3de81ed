-- A user's Lua file: a suite, an agent or a plain script.
local core = require "sbx.core"
local errors = require "sbx.errors"
local fs = require "sbx.fs"

local script = {}

---@param path string
---@return string
function script.folder(path)
  return path:match("^(.*)/") or "."
end

---The Lua files in a folder.
---@param folder string
---@return table<string, string> paths by name
function script.list(folder)
  local paths = {}
  for _, file in ipairs(fs.list(folder) or {}) do
    local name = file:match("^(.*)%.lua$")
    if name then
      paths[name] = folder .. "/" .. file
    end
  end
  return paths
end

---Runs it, and lets it require the modules beside it.
---@param path string
---@return any returned
function script.run(path, ...)
  local folder = script.folder(path)
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  local chunk, problem = loadfile(path, "t")
  if not chunk then
    error(errors.new("syntax", "caller", problem --[[@as string]]))
  end
  -- Caught here, so that the traceback ends at the script.
  local ran, returned = xpcall(chunk, errors.traced, ...)
  if not ran then
    error(returned)
  end
  return returned
end

---Covers the file and the folder of the same name beside it, where its helpers and assets are.
---@param path string
---@return string
function script.hash(path)
  local assets =
    fs.tree((path:gsub("%.lua$", "")), { exclude = { "*__pycache__", ".git", "runs" } })
  return core.sha256(core.sha256(fs.read(path) or "") .. (assets and assets:hash() or ""))
end

return script
