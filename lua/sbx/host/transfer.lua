-- Moves a tree from any reader to any writer, entry by entry.
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local must = errors.must

local transfer = {}

---Which parts of a tree to take, and how much. Globs match the whole path, and `*` crosses `/`.
---@class sbx.Selection
---@field include? string[] only the files and links that match
---@field exclude? string[] not these; a folder that matches is not entered
---@field max_entries? integer
---@field max_bytes? integer|string

---@class sbx.Transferred
---@field files integer
---@field bytes integer
---@field skipped string[] the paths of what could not be taken safely

local SELECTION = {
  include = validate.list(validate.name),
  exclude = validate.list(validate.name),
  max_entries = validate.integer(0),
  max_bytes = validate.size,
}

---@param given? sbx.Selection
---@param name string the call that it was given to
---@return sbx.Selection
function transfer.selection(given, name)
  local selection = validate.fields(given, SELECTION, name)
  selection.max_entries = selection.max_entries or 100000
  selection.max_bytes = selection.max_bytes or (1 << 30)
  return selection
end

---@param reader sbx.core.Reader
---@return table<string, integer> sizes of its files, by path
function transfer.sizes(reader)
  local sizes = {}
  local entry = must(reader:next())
  while entry do
    if entry.kind == "file" then
      sizes[entry.path] = entry.size
    end
    entry = must(reader:next())
  end
  return sizes
end

---@param entry sbx.core.Entry
---@return boolean
function transfer.is_ordinary(entry)
  return entry.kind ~= "special"
end

---A ".." after a name could climb out through another link, so only leading ones are counted on.
---@param entry sbx.core.Entry
---@return boolean
function transfer.stays_inside(entry)
  if entry.kind ~= "link" then
    return transfer.is_ordinary(entry)
  end
  local _, room = entry.path:gsub("/", "")
  for name in entry.target:gmatch("[^/]+") do
    room = name == ".." and room - 1 or name == "." and room or 0
    if room < 0 then
      return false
    end
  end
  return not entry.target:find("^/")
end

---@param reader sbx.core.Reader
---@param writer sbx.core.Writer
---@param accepts? fun(entry: sbx.core.Entry): boolean the rest are skipped
---@return sbx.Transferred
---@return string output the archive, from a tar writer
function transfer.copy(reader, writer, accepts)
  local done = { files = 0, bytes = 0, skipped = {} }
  local entry = must(reader:next())
  while entry do
    if not accepts or accepts(entry) then
      must(writer:add(entry))
      local chunk = must(reader:read())
      while chunk do
        must(writer:write(chunk))
        chunk = must(reader:read())
      end
      done.files = done.files + (entry.kind == "file" and 1 or 0)
      done.bytes = done.bytes + entry.size
    else
      done.skipped[#done.skipped + 1] = entry.path
    end
    entry = must(reader:next())
  end
  return done, must(writer:finish())
end

return transfer
