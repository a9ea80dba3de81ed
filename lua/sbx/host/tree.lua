-- Trees of files: submissions, fixtures and build contexts.
local content = require "sbx.host.content"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local transfer = require "sbx.host.transfer"
local validate = require "sbx.util.validate"

local must = errors.must

local trees = {}

---@class sbx.TreeEntry
---@field kind "file"|"folder"|"link"
---@field mode integer
---@field data? string a file's bytes
---@field target? string where a link points
---@field extent? sbx.Extent where a large tree keeps `data`; only host/content.lua may use it

---@class sbx.Tree
---@field entries table<string, sbx.TreeEntry> by relative path; folders need no entry
local Tree = { __name = "sbx.Tree" }
Tree.__index = Tree

local FILE_MODE = tonumber("644", 8)

trees.relative_path = validate.rule("a relative path with no '.' or '..' in it", function(path)
  return validate.text(path) and not ("/" .. path .. "/"):find("/%.?%.?/") and path
end)

---@param files? table<string, string> bytes by relative path
---@return sbx.Tree
function trees.new(files)
  local tree = setmetatable({ entries = {} }, Tree)
  for path, data in pairs(validate.value(files or {}, validate.table, "sbx.tree: the files")) do
    tree:write(path, data)
  end
  return tree
end

---@param value any
---@return boolean
function trees.is(value)
  return getmetatable(value) == Tree
end

---The paths of its files and links, sorted.
---@return string[]
function Tree:paths()
  local paths = {}
  for _, path in ipairs(text.sorted_keys(self.entries)) do
    paths[#paths + 1] = self.entries[path].kind ~= "folder" and path or nil
  end
  return paths
end

---@param path string
---@return string? bytes nil if there is no such file
function Tree:read(path)
  return self.entries[path] and content.whole(self.entries[path])
end

---A file's size, without reading it.
---@param path string
---@return integer? bytes nil if there is no such file
function Tree:size(path)
  local entry = self.entries[path]
  return entry and entry.kind == "file" and content.size(entry) or nil
end

---@param path string
---@param data string
---@param mode? integer the mode it has, or 644 in octal
---@return sbx.Tree self
function Tree:write(path, data, mode)
  validate.value(path, trees.relative_path, "a path in a tree")
  validate.value(data, validate.string, "the content of " .. path)
  mode = mode or self:size(path) and self.entries[path].mode or FILE_MODE
  self.entries[path] = { kind = "file", mode = mode, data = data }
  return self
end

---A new tree of the entries that `keep` accepts.
---@param keep fun(path: string, entry: sbx.TreeEntry): any
---@return sbx.Tree
function Tree:filter(keep)
  local kept = trees.new()
  for path, entry in pairs(self.entries) do
    kept.entries[path] = keep(path, entry) and entry or nil
  end
  return kept
end

---@param path string
---@return fun(): string? parents from the innermost outwards
local function parents_of(path)
  return function()
    path = path:match("^(.*)/")
    return path
  end
end

---A new tree: this one with `upper` laid over it. Where a file meets a folder, `upper` wins.
---@param upper sbx.Tree
---@return sbx.Tree
function Tree:overlay(upper)
  local taken = {}
  for path in pairs(upper.entries) do
    for parent in parents_of(path) do
      taken[parent] = true
    end
  end
  local merged = self:filter(function(path, entry)
    for parent in parents_of(path) do
      if upper.entries[parent] and upper.entries[parent].kind ~= "folder" then
        return false
      end
    end
    return entry.kind == "folder" or not taken[path]
  end)
  for path, entry in pairs(upper.entries) do
    merged.entries[path] = entry
  end
  return merged
end

---Only the executable bit counts, since the others vary with the umask.
---@param path string
---@param entry sbx.TreeEntry|sbx.core.Entry
---@param hash string of a file's bytes, or of a link's target
---@return string
local function hashed_line(path, entry, hash)
  local executable = entry.kind == "file" and entry.mode & 64 ~= 0
  return ("%s %s %s %s\0"):format(entry.kind, executable, hash, path)
end

---@param by_path table<string, string>
---@return string
local function hash_of_lines(by_path)
  local lines = {}
  for position, path in ipairs(text.sorted_keys(by_path)) do
    lines[position] = by_path[path]
  end
  return core.sha256(table.concat(lines))
end

---SHA-256 over its paths, kinds, contents and executable bits.
---@return string
function Tree:hash()
  local lines = {}
  for path, entry in pairs(self.entries) do
    lines[path] = hashed_line(path, entry, content.hash(entry))
  end
  return hash_of_lines(lines)
end

---What Tree:hash would give for a folder of any size, without loading it. A pipe, a device and
---whatever cannot be read count by their names.
---@param folder string
---@param exclude string[] globs
---@return string hash
---@return string[] problems one for each thing that could not be read
function trees.hash_folder(folder, exclude)
  local all = { exclude = exclude, max_entries = math.maxinteger, max_bytes = math.maxinteger }
  local reader <close> = must(core.read_folder(folder, all))
  local lines, problems = {}, {}
  repeat
    local entry, problem = reader:next()
    if entry and entry.path ~= "" then
      local hash ---@type string?
      if entry.kind == "file" then
        hash, problem = reader:sha256()
      else
        hash = core.sha256(entry.target or "")
      end
      lines[entry.path] = hashed_line(entry.path, entry, hash or "unreadable")
    end
    if problem then
      table.insert(problems, problem)
    end
  until entry == false
  return hash_of_lines(lines), problems
end

---Writes it into a folder on the host, less any link that points out of that folder.
---@param folder string
---@return sbx.Transferred
function Tree:save(folder)
  local writer <close> =
    must(core.write_folder(validate.value(folder, validate.name, "the folder")))
  return (transfer.copy(trees.reader(self), writer, transfer.stays_inside))
end

---@param tree sbx.Tree
---@return sbx.core.Reader
function trees.reader(tree)
  local paths, position, read = text.sorted_keys(tree.entries), -1, nil
  local reader = {}
  function reader.next()
    position = position + 1
    if position == 0 then
      return { kind = "folder", path = "", mode = 0, size = 0 }
    end
    local path = paths[position]
    if not path then
      return false
    end
    local entry = tree.entries[path]
    read = content.reader(entry)
    local size = content.size(entry)
    return { kind = entry.kind, path = path, mode = entry.mode, size = size, target = entry.target }
  end
  function reader.read()
    return read and read() or false
  end
  return reader
end

---What the source of a tree can cause.
---@param failure sbx.Error
---@return boolean
function trees.of_source(failure)
  return errors.of_outside(failure) and failure.code ~= content.FAILURE
end

---Takes all that a reader has. Devices and pipes are refused, or left out if `lenient`.
---@param reader sbx.core.Reader
---@param root string its name, for messages
---@param blame sbx.Blame
---@param lenient? boolean
---@return sbx.Tree
function trees.collect(reader, root, blame, lenient)
  local tree, take_file = trees.new(), content.collector()
  local entry = must(reader:next())
  while entry do
    if entry.path == "" then
      if entry.kind ~= "folder" then
        error(errors.new("not_folder", blame, root .. " is not a folder"))
      end
    elseif entry.kind == "file" then
      tree.entries[entry.path] = take_file(reader, entry)
    elseif transfer.is_ordinary(entry) then
      local kind = entry.kind --[[@as "folder"|"link"]]
      tree.entries[entry.path] = { kind = kind, mode = entry.mode, target = entry.target }
    elseif not lenient then
      local message = "%s in %s is a device, a pipe or a hard link"
      error(errors.new("is_device", blame, message:format(entry.path, root)))
    end
    entry = must(reader:next())
  end
  return tree
end

---Puts all of `branch` into a tree under `name`, which is "." for its top.
---@param tree sbx.Tree
---@param name string
---@param branch sbx.Tree
---@return sbx.Tree tree
function trees.graft(tree, name, branch)
  for path, entry in pairs(branch.entries) do
    tree.entries[name == "." and path or name .. "/" .. path] = entry
  end
  return tree
end

---Likewise a file or a folder of the host.
---@param tree sbx.Tree
---@param name string
---@param path string
---@param selection? sbx.Selection
---@return sbx.Tree?, string? message, string? code
function trees.add_from_host(tree, name, path, selection)
  return errors.returning(trees.of_source, function()
    local reader <close> = must(core.read_folder(path, transfer.selection(selection, name)))
    if core.kind_of_path(path) == "file" then
      local file = must(reader:next()) --[[@as sbx.core.Entry]]
      validate.value(name, trees.relative_path, "a path in a tree")
      tree.entries[name] = content.collector()(reader, file)
      return tree
    end
    return trees.graft(tree, name, trees.collect(reader, path, "infrastructure"))
  end)
end

---A tar archive. The same tree always gives the same bytes.
---@param tree sbx.Tree
---@return string
function trees.pack(tree)
  if not trees.is(tree) then
    errors.misuse("sbx.archive.pack takes a tree, as sbx.tree makes")
  end
  local writer <close> = must(core.write_tar())
  local _, archive = transfer.copy(trees.reader(tree), writer)
  return archive
end

---Reads a tar archive, plain or compressed.
---@param archive string
---@param selection? sbx.Selection
---@return sbx.Tree?, string? message, string? code
function trees.unpack(archive, selection)
  validate.value(archive, validate.string, "sbx.archive.unpack: the archive")
  selection = transfer.selection(selection, "sbx.archive.unpack")
  return errors.returning(trees.of_source, function()
    local reader <close> = must(core.read_tar(archive, selection))
    return trees.collect(reader, "the archive", "infrastructure")
  end)
end

---Writes what `pack` would return into a file.
---@param tree sbx.Tree
---@param path string
function trees.pack_into(tree, path)
  local writer <close> = must(core.write_tar_file(path))
  transfer.copy(trees.reader(tree), writer)
end

---Likewise `unpack`, for an archive in a file.
---@param path string
---@param selection? sbx.Selection
---@return sbx.Tree?, string? message, string? code
function trees.unpack_from(path, selection)
  selection = transfer.selection(selection, path)
  return errors.returning(trees.of_source, function()
    local reader <close> = must(core.read_tar_file(path, selection))
    return trees.collect(reader, "the archive", "infrastructure")
  end)
end

return trees
