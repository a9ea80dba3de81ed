-- The host's files. Looking returns `nil, message, code` on failure; changing raises.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local transfer = require "sbx.host.transfer"
local trees = require "sbx.host.tree"
local validate = require "sbx.util.validate"

local must = errors.must

local fs = {}

local MAX_FILE = 1 << 30

---@param path any
---@return string
local function checked(path)
  return validate.value(path, validate.name, "a path")
end

---@generic T
---@param value T?
---@param message? string
---@param code? string
---@return T?, string? message, string? code
local function looked(value, message, code)
  if value == nil then
    return nil, message, code
  end
  return value
end

---@param path string
---@return ("file"|"folder"|"special")? kind nil if nothing is there
function fs.kind(path)
  return (core.kind_of_path(checked(path)))
end

---The absolute path, with no links in it.
---@param path string
---@return string?, string? message, string? code
function fs.real_path(path)
  return looked(core.real_path(checked(path)))
end

---@param path string
---@param options? { max_bytes?: integer|string } 1 GiB by default
---@return string?, string? message, string? code
function fs.read(path, options)
  local max_bytes = validate.fields(options, { max_bytes = validate.size }, "sbx.fs.read").max_bytes
  return looked(core.read_file(checked(path), max_bytes or MAX_FILE))
end

---The names in a folder, sorted.
---@param path string
---@return string[]?, string? message, string? code
function fs.list(path)
  local names, message, code = core.list_folder(checked(path))
  table.sort(names or {})
  return looked(names, message, code)
end

---Copies a folder into a tree.
---@param path string
---@param selection? sbx.Selection
---@return sbx.Tree?, string? message, string? code
function fs.tree(path, selection)
  selection = transfer.selection(selection, "sbx.fs.tree")
  return errors.returning(trees.of_source, function()
    local reader <close> = must(core.read_folder(checked(path), selection))
    return trees.collect(reader, path, "infrastructure")
  end)
end

---Makes the parent folders too.
---@param path string
---@param bytes string
function fs.write(path, bytes)
  must(
    core.write_file(checked(path), validate.value(bytes, validate.string, "a file's content"), {})
  )
end

---Makes the parent folders too. It may exist already.
---@param path string
function fs.make_folder(path)
  must(core.make_folder(checked(path)))
end

---Removes a file, or a folder with all that is in it. It need not exist.
---@param path string
function fs.remove(path)
  must(core.remove_tree(checked(path)))
end

---@class sbx.TemporaryFolder
---@field path string
---@field package claim string
local TemporaryFolder = {}

function TemporaryFolder:__close()
  fs.remove(self.path)
  core.drop_claim(self.claim)
end

---A new folder, for a `<close>` variable, which removes it.
---@return sbx.TemporaryFolder
function fs.temporary_folder()
  local parent = validate.name(os.getenv("TMPDIR")) or "/tmp"
  local path = must(core.make_temporary_folder(parent .. "/sbx-lua."))
  local claim = must(core.real_path(path))
  -- By this `clean` finds it. A cache that cannot be written is no reason to fail.
  core.claim_folder(claim)
  return setmetatable({ path = path, claim = claim }, TemporaryFolder)
end

local fillings = 0

---Whether some task is in a `fill`, for which others may be waiting.
---@return boolean
function fs.is_filling_cache()
  return fillings > 0
end

---The folder `name` in the user's cache. If it is missing, `fill` makes it under another name,
---so that it is never seen half made. A `fill` that was interrupted finds its earlier work.
---@param name string a relative path
---@param fill fun(folder: string)
---@return string path
function fs.cached(name, fill)
  local path = must(core.cache_folder()) .. "/" .. checked(name)
  local _ <close> = must(core.lock(path))
  if not fs.kind(path) then
    fillings = fillings + 1
    local _ <close> = concurrent.defer(function()
      fillings = fillings - 1
    end)
    fs.make_folder(path .. ".partial")
    fill(path .. ".partial")
    must(os.rename(path .. ".partial", path))
  end
  return path
end

---A path relative to the Lua file that calls this, wherever that is run from.
---@param relative string
---@return string
function fs.beside(relative)
  local folder = debug.getinfo(2, "S").source:match("^@(.*)/") or "."
  return must(core.real_path(folder)) .. "/" .. checked(relative)
end

return fs
