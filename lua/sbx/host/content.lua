-- The bytes of a tree's files. A large tree keeps them on disk, in a spool, and an entry's `data`
-- is read when it is asked for. The functions here take either kind.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local must = errors.must

local content = {}

---The code of a failure here, which says nothing about the tree.
content.FAILURE = "spool_failed"

local KEPT_IN_MEMORY = 8 << 20
local CHUNK = 64 << 10

---@class sbx.Extent
---@field spool sbx.core.Spool
---@field offset integer
---@field size integer

---What was read stays until the next collection, for a loop that asks for `data` again and again.
---@type table<sbx.Extent, [string]>
local loaded = setmetatable({}, { __mode = "kv" })

---@type table<sbx.TreeEntry, { source: string|sbx.Extent, hash: string }>
local hashed = setmetatable({}, { __mode = "k" })

---@generic T
---@param value T?
---@param message? string
---@return T
local function spooled(value, message)
  if value == nil then
    local problem = "cannot keep a large tree in the cache folder (XDG_CACHE_HOME moves it): "
    error(errors.new(content.FAILURE, "infrastructure", problem .. message))
  end
  return value
end

---It is a field of the entry, so that even a copy made with `next` is not an empty file.
---@param entry sbx.TreeEntry
---@return sbx.Extent?
local function extent_of(entry)
  if rawget(entry, "data") == nil then
    return rawget(entry, "extent")
  end
end

---@param extent sbx.Extent
---@return string
local function load(extent)
  local held = loaded[extent] or { spooled(extent.spool:read(extent.offset, extent.size)) }
  loaded[extent] = held
  return held[1]
end

local SpooledEntry = {}

function SpooledEntry.__index(entry, key)
  local extent = key == "data" and extent_of(entry)
  return extent and load(extent) or nil
end

function SpooledEntry.__newindex(entry, key, value)
  if key == "data" then
    setmetatable(entry, nil).extent = nil
  end
  rawset(entry, key, value)
end

function SpooledEntry.__pairs(entry)
  local fields = { data = entry.data }
  for key, value in next, entry do
    fields[key] = value
  end
  fields.extent = nil
  return next, fields
end

---/tmp is the second choice, since it is often in memory itself.
---@return sbx.core.Spool
local function open_spool()
  local cache = core.cache_folder()
  return cache and core.spool(cache)
    or spooled(core.spool(validate.name(os.getenv("TMPDIR")) or "/tmp"))
end

---@param reader sbx.core.Reader
---@return fun(): string? chunks of its current file
local function chunks_of(reader)
  return function()
    return must(reader:read()) or nil
  end
end

---Makes the function that takes in the files of one tree.
---@return fun(reader: sbx.core.Reader, file: sbx.core.Entry): sbx.TreeEntry
function content.collector()
  local room, spool, spool_size = KEPT_IN_MEMORY, nil, 0
  return function(reader, file)
    local entry = { kind = "file", mode = file.mode }
    if file.size <= room then
      local chunks = {}
      for chunk in chunks_of(reader) do
        table.insert(chunks, chunk)
      end
      entry.data, room = table.concat(chunks), room - file.size
      return entry
    end
    spool = spool or open_spool()
    local offset = spool_size
    for chunk in chunks_of(reader) do
      spooled(spool:append(chunk))
      spool_size = spool_size + #chunk
    end
    entry.extent = { spool = spool, offset = offset, size = spool_size - offset }
    return setmetatable(entry, SpooledEntry)
  end
end

---@param entry sbx.TreeEntry
---@return string? bytes
function content.whole(entry)
  local extent = extent_of(entry)
  return extent and load(extent) or entry.data
end

---@param entry sbx.TreeEntry
---@return integer
function content.size(entry)
  local extent = extent_of(entry)
  return extent and extent.size or #(entry.data or "")
end

---@param entry sbx.TreeEntry
---@return fun(): string|false read gives the next chunk
function content.reader(entry)
  local extent, size, done = extent_of(entry), content.size(entry), 0
  return function()
    if done == size then
      return false
    end
    local chunk = extent
        and spooled(extent.spool:read(extent.offset + done, math.min(size - done, CHUNK)))
      or entry.data --[[@as string]]
    done = done + #chunk
    return chunk
  end
end

---Of a file's bytes or a link's target. A string is compared with itself at no cost, so an
---unchanged entry is hashed only once.
---@param entry sbx.TreeEntry
---@return string
function content.hash(entry)
  local extent, known = extent_of(entry), hashed[entry]
  local source = extent or entry.data or entry.target or ""
  if not known or known.source ~= source then
    local hash = extent and spooled(extent.spool:sha256(extent.offset, extent.size))
    known = {
      source = source,
      hash = hash or core.sha256(source --[[@as string]]),
    }
    hashed[entry] = known
  end
  return known.hash
end

return content
