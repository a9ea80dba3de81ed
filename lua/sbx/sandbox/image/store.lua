-- The images that the open engine holds, each obtained once however many tasks want it.
local cache = require "sbx.sandbox.image.cache"
local concurrent = require "sbx.util.concurrent"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"

local store = {}

---How a name in a recipe became an image.
---@class sbx.Base
---@field requested string
---@field name string
---@field id string
---@field origin "named"|"mapped"|"bootstrapped"

---@class sbx.Image
---@field name string
---@field id string
---@field bases sbx.Base[]
---@field handle sbx.core.Image private to the runtime, as are the next
---@field dockerfiles table<string, string> hashes by real path, with those of its bases
---@field has_third_party? boolean whose recipe made it, or one of its bases
---@field underlies? boolean other images may yet be built on it
local Image = { __name = "sbx.Image" }
Image.__index = Image
store.Image = Image

---What an image says of the containers that are made from it. A list that it lacks is empty.
---@class sbx.ImageConfig
---@field user? string
---@field cwd? string
---@field entrypoint string[]
---@field command string[]
---@field has_healthcheck boolean

---@return sbx.ImageConfig
function Image:config()
  local config = json.decode(self.handle:config())
  local test = json.get("string", config, "Healthcheck", "Test", 1)
  return {
    user = (json.get("string", config, "User") or ""):match ".+",
    cwd = (json.get("string", config, "WorkingDir") or ""):match ".+",
    entrypoint = json.get("table", config, "Entrypoint") or {},
    command = json.get("table", config, "Cmd") or {},
    has_healthcheck = test ~= nil and test ~= "NONE",
  }
end

---@param name string
---@param make? fun(handle: sbx.core.Engine) makes it appear under that name, if it is missing
---@return sbx.Image? image nil if it is missing and there is no way to make it
function store.obtain(name, make)
  local session = engine.session()
  session.mutexes[name] = session.mutexes[name] or concurrent.mutex()
  local _ <close> = session.mutexes[name]:hold()
  for _, image in ipairs(session.images) do
    if image.name == name then
      return image
    end
  end

  local is_new = false
  local handle, message, code, blame = session.handle:obtain(name, make and function()
    make(session.handle)
    is_new = true
  end)
  if not make and code == "no_image" then
    return nil
  end
  handle = errors.must(handle, message, code, blame)
  local image = { name = name, id = handle:id(), bases = {}, dockerfiles = {}, handle = handle }
  table.insert(session.images, setmetatable(image, store.Image))
  if is_new then
    cache.trim(session.handle, session.cache_limit)
  end
  return image
end

---Lets go of an image before the engine closes, which is when a failure to remove it is told.
---@param image sbx.Image
function store.release(image)
  local session = engine.session()
  for position, held in ipairs(session.images) do
    if held.handle == image.handle and not held.underlies then
      table.remove(session.images, position)
      local _, leftover = image.handle:close()
      session.leftovers[#session.leftovers + 1] = leftover
      return
    end
  end
end

return store
