-- Snapshots that outlast their run, in the cache folder until `clean` removes them:
--
--   states/RUN/lock       held while that run goes on
--   states/RUN/NAME       the files that differ from the image's
--   states/RUN/NAME.json  that image, and the options of the sandbox
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local snapshots = require "sbx.sandbox.snapshot"
local store = require "sbx.sandbox.image.store"

local must = errors.must

---Those of one run.
---@class sbx.KeptStates
---@field private run string
---@field private lock? sbx.core.Lock
local KeptStates = {}
KeptStates.__index = KeptStates

KeptStates.KIND = "kept states"

---@param within string
---@return string
local function path_of(within)
  return ("%s/states/%s"):format(must(core.cache_folder()), within)
end

---For a `<close>` variable.
---@return sbx.KeptStates
function KeptStates.new()
  local facts = engine.session().facts
  if not snapshots.is_supported() then
    errors.usage("the %s engine has no snapshots, and so can keep no state", facts.name)
  end
  local self = setmetatable({ run = facts.run }, KeptStates)
  fs.make_folder(path_of "")
  -- A sandbox's files may hold secrets, so this is a folder that only its owner can enter.
  local private = must(core.make_temporary_folder(path_of(self.run)))
  assert(os.rename(private, path_of(self.run)))
  self.lock = must(core.try_lock_file(path_of(self.run .. "/lock"))) or nil
  return self
end

function KeptStates:__close()
  local _ <close> = self.lock
  if #(fs.list(path_of(self.run)) or {}) == 1 then
    fs.remove(path_of(self.run))
  end
end

---@param id string
function KeptStates.remove(id)
  fs.remove(path_of(id) .. ".json")
  fs.remove(path_of(id))
end

---@param key string one that was used before gives way
---@param snapshot sbx.Snapshot
---@param options sbx.SandboxOptions for a sandbox in which to look at it
---@return string id
function KeptStates:add(key, snapshot, options)
  local id = ("%s/%s"):format(self.run, core.sha256(key):sub(1, 16))
  KeptStates.remove(id)
  local saved, failure = pcall(snapshots.save, snapshot, path_of(id))
  if not saved then
    KeptStates.remove(id)
    error(failure, 0)
  end
  local description = json.encode {
    engine = engine.session().facts.name,
    image = { name = snapshot.base.name, id = snapshot.base.id },
    layout = snapshot.layout,
    options = options,
  }
  fs.write(path_of(id) .. ".json", description)
  return id
end

---@param id any from a run folder, which may be a stranger's
---@return table? description nil if it is not here
function KeptStates.find(id)
  if type(id) == "string" and id:find "^[%x-]+/%x+$" then
    return (json.decode(fs.read(path_of(id) .. ".json") or ""))
  end
end

---@param id string
---@return sbx.Snapshot
---@return sbx.SandboxOptions
function KeptStates.open(id)
  local description = must(KeptStates.find(id), "the kept state has been removed", "not_found")
  local wanted, running = description.image, engine.session().facts.name
  local base = store.obtain(wanted.name)
  if running ~= description.engine then
    errors.usage("the state was kept on the %s engine, not on %s", description.engine, running)
  elseif not base or base.id ~= wanted.id then
    errors.usage("the kept state needs the image %s, which has gone or changed", wanted.name)
  end
  return snapshots.load(base --[[@as sbx.Image]], path_of(id), description.layout),
    description.options
end

---One for each run.
---@return sbx.Item[]
function KeptStates.list()
  local items = {}
  for _, run in ipairs(fs.list(path_of "") or {}) do
    local folder, size = path_of(run), 0
    local idle <close> = core.try_lock_file(folder .. "/lock")
    for _, name in ipairs(fs.list(folder) or {}) do
      size = size + (json.get("number", core.status(folder .. "/" .. name), "size") or 0)
    end
    table.insert(items, {
      kind = KeptStates.KIND,
      name = folder,
      run = run,
      standing = idle == false and "live" or "kept",
      created = core.changed_at(folder .. "/lock"),
      size = size,
    })
  end
  return items
end

return KeptStates
