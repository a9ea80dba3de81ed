-- A sandbox's files at one moment, as an image that other sandboxes start from.
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local store = require "sbx.sandbox.image.store"

local must = errors.must

local snapshots = {}

---@class sbx.Snapshot: sbx.Image
---@field base sbx.Image private to the runtime, as are the next: the ordinary image under it
---@field layout sbx.Layout
---@field has_agents_work? boolean
local Snapshot = { __name = "sbx.Snapshot", config = store.Image.config }
Snapshot.__index = Snapshot

---Those of a sandbox's options that decide where its files are, as the core takes them.
---@class sbx.Layout
---@field tmpfs { path: string, size: integer }[]
---@field read_only? boolean
---@field memory? integer

---@param value any
---@return boolean
function snapshots.is(value)
  return getmetatable(value) == Snapshot
end

---@return boolean
function snapshots.is_supported()
  return engine.session().facts.name ~= "kubernetes"
end

---@param handle sbx.core.Image
---@param image sbx.Image|sbx.Snapshot that of its sandbox
---@param layout sbx.Layout
---@return sbx.Snapshot
function snapshots.new(handle, image, layout)
  local base = image.base or image
  return setmetatable({
    name = "a snapshot of " .. base.name,
    id = handle:id(),
    bases = base.bases,
    dockerfiles = base.dockerfiles,
    handle = handle,
    base = base,
    layout = layout,
  }, Snapshot)
end

---@param base sbx.Image
---@param path string as `save` wrote it
---@param layout sbx.Layout
---@return sbx.Snapshot
function snapshots.load(base, path, layout)
  return snapshots.new(must(core.load_snapshot(base.handle, path)), base, layout)
end

---Writes all that differs from its base to a file. A copy does that, as root, who can read it all.
---@param snapshot sbx.Snapshot
---@param path string
function snapshots.save(snapshot, path)
  local copy <close> = must(core.sandbox(snapshot.handle, {
    tmpfs = snapshot.layout.tmpfs,
    read_only = snapshot.layout.read_only,
    memory = snapshot.layout.memory,
    mounts = {},
    capabilities = "container",
    user = "0",
    cwd = "/",
  }))
  local saved, message, code, blame = copy:save(path)
  must(copy:close())
  must(saved, message, code, blame)
end

---Closes it, and leaves a failure to be told when the engine closes.
---@param snapshot sbx.Snapshot
function snapshots.release(snapshot)
  local closed, leftover = snapshot.handle:close()
  if not closed then
    table.insert(engine.session().leftovers, leftover)
  end
end

---Removes it. Its copies go on. Closing twice is harmless.
function Snapshot:close()
  must(self.handle:close())
end

Snapshot.__close = Snapshot.close

return snapshots
