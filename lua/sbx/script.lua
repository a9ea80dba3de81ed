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
---Runs are resumed by it, so what it gives for the same files must never change.
---@param path string
---@param run_folder? string left out, should it lie among those
---@return string
function script.hash(path, run_folder)
  local folder, exclude = path:gsub("%.lua$", ""), { "*__pycache__", ".git", "runs" }
  local root = (fs.real_path(folder) or folder) .. "/"
  local run = run_folder and fs.real_path(run_folder) or ""
  if run:sub(1, #root) == root then
    table.insert(exclude, (run:sub(#root + 1):gsub("[*?[]", "[%0]")))
  end
  local assets = run .. "/" ~= root and fs.tree(folder, { exclude = exclude })
  return core.sha256(core.sha256(fs.read(path) or "") .. (assets and assets:hash() or ""))
end

return script
