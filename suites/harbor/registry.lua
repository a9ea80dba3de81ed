-- A registry.json, which lists the tasks of each version of each dataset.
local sbx = require "sbx"

local registry = {}

---Sorts 1.10 after 1.9, and "head" after all.
---@param version string
---@return string
local function rank(version)
  if version == "head" then
    return "\255"
  end
  return (version:gsub("%d+", function(digits)
    return ("0"):rep(20 - #digits) .. digits
  end))
end

---@param path string
---@param wanted? string NAME or NAME@VERSION
---@return table dataset
local function choose(path, wanted)
  local all, message = sbx.data.read(path, { format = "json" })
  if type(all) ~= "table" or all[1] == nil then
    sbx.usage_error("%s", message or path .. " is no registry, which is a list of datasets")
  end
  local name, version = (wanted or ""):match "^([^@]*)@?(.*)"
  local chosen, known = nil, {}
  for position, entry in ipairs(all) do
    if type(entry) ~= "table" or type(entry.name) ~= "string" or type(entry.tasks) ~= "table" then
      sbx.usage_error("%s: dataset %d needs a name and a list of tasks", path, position)
    end
    entry.version = tostring(entry.version or "head")
    known[position] = entry.name .. "@" .. entry.version
    local fits = (entry.name == name or not wanted and #all == 1) and (version == "" or version == entry.version)
    if fits and (not chosen or rank(entry.version) > rank(chosen.version)) then
      chosen = entry
    end
  end
  return chosen
    or sbx.usage_error("--dataset must name one of those in %s: %s", path, sbx.text.clip(table.concat(known, ", "), 2000))
end

---@param entry table a task's
---@return string? source nil if its path is local
local function source_of(entry)
  if type(entry.git_url) == "string" then
    local commit = type(entry.git_commit_id) == "string" and "@" .. entry.git_commit_id or ""
    return entry.git_url .. commit
  end
end

---Fetches each repository once, and only the folders of these tasks.
---@param path string the registry, or a folder that has one
---@param wanted? string
---@return harbor.Location[]
---@return string dataset its name and version
function registry.locations(path, wanted)
  path = sbx.fs.kind(path) == "folder" and path .. "/registry.json" or path
  local dataset, globs = choose(path, wanted), {}
  for position, entry in ipairs(dataset.tasks) do
    if type(entry) ~= "table" or type(entry.path) ~= "string" then
      sbx.usage_error("%s: task %d of %s has no path", path, position, dataset.name)
    end
    local source = source_of(entry)
    if source then
      if ("/" .. entry.path .. "/"):find "/%.%./" then
        sbx.usage_error("%s: the path %s leads out of its repository", path, entry.path)
      end
      globs[source] = globs[source] or {}
      table.insert(globs[source], (("/" .. entry.path .. "/*"):gsub("/%./", "/"):gsub("/+", "/"):sub(2)))
    end
  end

  local locations, folders = {}, {}
  for position, entry in ipairs(dataset.tasks) do
    local source, folder = source_of(entry), entry.path
    if source then
      folders[source] = folders[source] or sbx.data.source(source, { include = globs[source] }).path
      folder = folders[source] .. "/" .. folder
    elseif not folder:find "^/" then
      folder = (path:match "^.*/" or "") .. folder
    end
    local id = type(entry.name) == "string" and entry.name or nil
    locations[position] = { folder = folder, name = entry.path:gsub("/+$", ""), id = id }
  end
  return locations, dataset.name .. "@" .. dataset.version
end

return registry
