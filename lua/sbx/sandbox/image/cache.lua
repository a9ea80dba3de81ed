-- Keeps the local engine's cache of images within its limit. Other engines list no cache.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local text = require "sbx.util.text"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local cache = {}

local DEFAULT_LIMIT = "50g"

-- Two builds that end together would each remove images for the same excess.
local trimming = concurrent.mutex()

---@param configured? integer|string
---@return integer bytes
function cache.limit(configured)
  local given = configured or validate.name(os.getenv "SBX_CACHE_LIMIT") or DEFAULT_LIMIT
  return validate.value(given, validate.size, "SBX_CACHE_LIMIT", errors.usage)
end

---An item that refuses has just been taken up by another run, or is left for `clean` to explain.
---@param handle sbx.core.Engine
---@param item sbx.Item
---@return boolean gone
local function discard(handle, item)
  local gone, message, code, blame = core.discard_item(handle, item)
  if code == "cancelled" then
    errors.must(gone, message, code, blame)
  end
  return gone == true
end

---The first release unpacked each image in full. A copy that it has made again is left to it.
---@param handle sbx.core.Engine
function cache.convert(handle)
  local count, freed = 0, 0
  for _, item in ipairs(errors.must(core.list_cache(handle))) do
    if item.kind == "old copy" and item.standing == "dead" and discard(handle, item) then
      count, freed = count + 1, freed + math.floor(item.size or 0)
    end
  end
  if count > 0 then
    local notice = "Converted %s of an earlier sbx-lua to shared layers, which freed about %s."
    log.line(notice, text.count(count, "cached image"), units.show_size(freed))
  end
end

---Old copies and loose steps have no time of use, and so go first. An image that holds nothing
---alone goes last, since it is the base of others and would free nothing.
---@param item sbx.Item
---@param other sbx.Item
---@return boolean
local function goes_before(item, other)
  if (item.size == 0) ~= (other.size == 0) then
    return other.size == 0
  end
  return (item.used or 0) < (other.used or 0)
end

---@param items sbx.Item[]
---@return number bytes
local function total_size(items)
  local total = 0
  for _, item in ipairs(items) do
    total = total + (item.size or 0)
  end
  return total
end

---@param items sbx.Item[]
---@param spared table<string, true> by kind and name
---@return sbx.Item?
local function next_to_go(items, spared)
  local first
  for _, item in ipairs(items) do
    local may_go = item.standing == "cached" and not spared[item.kind .. item.name]
    if may_go and (not first or goes_before(item, first)) then
      first = item
    end
  end
  return first
end

---The states that sandbox/kept.lua saves are of no use without their images.
---@return table<string, true> by kind and name
local function images_of_kept_states()
  local images, states = {}, errors.must(core.cache_folder()) .. "/states/"
  for _, run in ipairs(fs.list(states) or {}) do
    for _, file in ipairs(fs.list(states .. run) or {}) do
      local description = file:find "%.json$" and fs.read(("%s%s/%s"):format(states, run, file))
      local name = description and json.get("string", json.decode(description), "image", "name")
      if name then
        images["image" .. name] = true
      end
    end
  end
  return images
end

---Removes the least recently used images that no run needs. Each removal changes what the others
---hold alone, so the cache is listed again.
---@param handle sbx.core.Engine
---@param limit integer bytes
function cache.trim(handle, limit)
  local _ <close> = trimming:hold()
  local items, images, spared = errors.must(core.list_cache(handle)), 0, nil
  while total_size(items) > limit do
    spared = spared or images_of_kept_states()
    local item = next_to_go(items, spared)
    if not item then
      break
    end
    spared[item.kind .. item.name] = true
    if discard(handle, item) and item.kind == "image" then
      images = images + 1
    end
    items = errors.must(core.list_cache(handle))
  end
  if images > 0 then
    local notice = "Removed %s, since the cache was over its limit of %s (SBX_CACHE_LIMIT)."
    log.line(notice, text.count(images, "unused image"), units.show_size(limit))
  end
end

return cache
