-- A build's context: what is in it, its hash, and its bytes. Files that have been hashed are
-- recognized by their status, and are not read again unless they have to be built.
local Ignore = require "sbx.sandbox.image.ignore"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local transfer = require "sbx.host.transfer"
local trees = require "sbx.host.tree"
local validate = require "sbx.util.validate"

local contexts = {}

---A file or a folder of the host, and its name in the context, which is "." for the top.
---@class sbx.ContextRoot
---@field name string
---@field path string

---@class sbx.ContextOptions
---@field ignore_file? string a path; if it exists, it takes the place of the .dockerignore
---@field keeps_modes? boolean otherwise only the executable bit counts, so that no umask matters

---@class sbx.Context
---@field hash string
---@field read fun(): sbx.Tree

---@class sbx.ListedEntry: sbx.core.Status
---@field origin string its path on the host

---@alias sbx.Listing table<string, sbx.ListedEntry>

local IGNORE_FILE = ".dockerignore"
local EXECUTABLE_MODE, PLAIN_MODE = tonumber("755", 8), tonumber("644", 8)
local LIMITS = transfer.selection(nil, "a context")

local parsed = {} ---@type table<string, sbx.Ignore> by their text
local hashes = {} ---@type table<string, string> by the stamp of a listing

---@generic T
---@param value T?
---@param message? string
---@return T
local function found(value, message)
  return value or errors.misuse("the image's context: %s", message)
end

---@param options sbx.ContextOptions
---@param given sbx.Tree|sbx.ContextRoot[]
---@return sbx.Ignore
local function ignore_rules(options, given)
  local path
  for _, root in ipairs(given) do
    if root.name == IGNORE_FILE then
      path = root.path
    elseif root.name == "." and fs.kind(root.path .. "/" .. IGNORE_FILE) then
      path = root.path .. "/" .. IGNORE_FILE
    end
  end
  if options.ignore_file and fs.kind(options.ignore_file) then
    path = options.ignore_file
  end
  local source = trees.is(given) and given:read(IGNORE_FILE) or ""
  if path then
    source = found(fs.read(path, { max_bytes = "1m" }))
  end
  parsed[source] = parsed[source] or Ignore.parse(source, path or IGNORE_FILE)
  return parsed[source]
end

---Lists one root.
---@param listing sbx.Listing
---@param root sbx.ContextRoot
---@param ignore sbx.Ignore
local function add_root(listing, root, ignore)
  local entries, bytes = 0, 0
  local visit

  ---@return boolean keeps_any
  local function enter(prefix, folder, is_ignored)
    local names, message = core.list_folder(folder)
    local keeps_any = false
    for _, name in ipairs(is_ignored and (names or {}) or found(names, message)) do
      keeps_any = visit(prefix .. name, folder .. "/" .. name) or keeps_any
    end
    return keeps_any
  end

  ---@return boolean is_kept
  function visit(name, path)
    local is_ignored = ignore:ignores(name)
    if is_ignored and not ignore:may_keep_inside(name) then
      return false
    end
    local entry = found(core.status(path)) --[[@as sbx.ListedEntry]]
    local keeps_any = entry.kind == "folder" and enter(name .. "/", path, is_ignored)
    if is_ignored and not keeps_any then
      return false
    elseif entry.kind == "special" then
      found(nil, path .. " is a device, a pipe or a socket")
    end
    listing[name], entry.origin = entry, path
    entries, bytes = entries + 1, bytes + (entry.kind == "file" and entry.size or 0)
    if entries > LIMITS.max_entries + 1 or bytes > LIMITS.max_bytes then
      local message = "%s has more than %d entries or 1 GiB; leave some out with a .dockerignore"
      found(nil, message:format(root.path, LIMITS.max_entries))
    end
    return true
  end

  local path = found(fs.real_path(root.path))
  if root.name == "." then
    enter("", path, false)
  else
    visit(validate.value(root.name, trees.relative_path, "a name in the image's context"), path)
  end
end

---@param roots sbx.ContextRoot[]
---@param options sbx.ContextOptions
---@return sbx.Listing
local function list(roots, options)
  local listing, ignore = {}, ignore_rules(options, roots)
  for _, root in ipairs(roots) do
    local earlier = listing[root.name]
    add_root(listing, root, ignore)
    -- Names of images have never counted the listed folder itself.
    if not options.keeps_modes and (listing[root.name] or {}).kind == "folder" then
      listing[root.name] = earlier
    end
  end
  return listing
end

---@param listing sbx.Listing
---@param options sbx.ContextOptions
---@return string? stamp nil if a file is so new that its next change might not show
local function stamp_of(listing, options)
  local lines = { tostring(options.keeps_modes) }
  for _, name in ipairs(text.sorted_keys(listing)) do
    local entry = listing[name]
    if entry.kind == "folder" then
      -- Its times change with the ignored files in it.
      table.insert(lines, name .. "\0" .. entry.mode)
    elseif entry.stamp then
      table.insert(lines, name .. "\0" .. entry.stamp)
    else
      return nil
    end
  end
  return core.sha256(table.concat(lines, "\0"))
end

---@param listing sbx.Listing
---@return sbx.Tree
local function read_listed(listing)
  local tree = trees.new()
  for name, entry in pairs(listing) do
    local data = entry.kind == "file" and found(fs.read(entry.origin)) or nil
    local kind = entry.kind --[[@as "file"|"folder"|"link"]]
    tree.entries[name] = { kind = kind, mode = entry.mode, data = data, target = entry.target }
  end
  return tree
end

---@param tree sbx.Tree
---@param ignore sbx.Ignore
---@return sbx.Tree
local function without_ignored(tree, ignore)
  local kept = trees.new()
  for path in pairs(tree.entries) do
    local name = not ignore:ignores(path) and path
    while name do
      kept.entries[name], name = tree.entries[name], name:match "^(.*)/"
    end
  end
  return kept
end

---@param tree sbx.Tree
---@param options sbx.ContextOptions
---@return sbx.Context
local function of_tree(tree, options)
  local hash, copy, unusual = tree:hash(), trees.new(), {}
  for path, entry in pairs(tree.entries) do
    local mode = (entry.kind ~= "file" or entry.mode & 64 ~= 0) and EXECUTABLE_MODE or PLAIN_MODE
    if options.keeps_modes and entry.kind ~= "link" and entry.mode ~= mode then
      mode = entry.mode
      table.insert(unusual, mode .. " " .. path)
    end
    copy.entries[path] = tables.merge(entry, { mode = mode })
  end
  table.sort(unusual)
  return {
    hash = unusual[1] and core.sha256(hash .. table.concat(unusual, "\0")) or hash,
    read = function()
      return copy
    end,
  }
end

---@param roots sbx.ContextRoot[]
---@param options sbx.ContextOptions
---@return sbx.Context
local function of_files(roots, options)
  local listing = list(roots, options)
  local stamp = stamp_of(listing, options)
  local hash = hashes[stamp]
  if not hash then
    local context = of_tree(read_listed(listing), options)
    if stamp then
      hashes[stamp] = context.hash
    end
    return context
  end
  local function read()
    local context = of_tree(read_listed(listing), options)
    if context.hash ~= hash then
      local message = "the image's context changed while the image was being made"
      error(errors.new("context_changed", "infrastructure", message))
    end
    return context.read()
  end
  return { hash = hash, read = read }
end

---@param given sbx.Tree|sbx.ContextRoot[]
---@param options sbx.ContextOptions
---@return sbx.Context
function contexts.load(given, options)
  if trees.is(given) then
    local tree = without_ignored(given --[[@as sbx.Tree]], ignore_rules(options, given))
    return of_tree(tree, options)
  end
  return of_files(given, options)
end

return contexts
