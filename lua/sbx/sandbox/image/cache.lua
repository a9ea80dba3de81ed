-- Keeps the local engine's cache of images within its limit. Other engines list no cache.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local text = require "sbx.util.text"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local cache = {}

local DEFAULT_LIMIT = "50g"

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
---@param tried table<string, true> by kind and name
---@return number total bytes
---@return sbx.Item? next_to_go
local function survey(items, tried)
  local total, first = 0, nil
  for _, item in ipairs(items) do
    total = total + (item.size or 0)
    if
      item.standing == "cached"
      and not tried[item.kind .. item.name]
      and (not first or goes_before(item, first))
    then
      first = item
    end
  end
  return total, first
end

---Removes the least recently used images that no run holds. Each removal changes what the others
---hold alone, so the cache is listed again.
---@param handle sbx.core.Engine
---@param limit integer bytes
function cache.trim(handle, limit)
  local tried, images = {}, 0
  while true do
    local total, item = survey(errors.must(core.list_cache(handle)), tried)
    if total <= limit or not item then
      break
    end
    tried[item.kind .. item.name] = true
    if discard(handle, item) and item.kind == "image" then
      images = images + 1
    end
  end
  if images > 0 then
    local notice = "Removed %s, since the cache was over its limit of %s (SBX_CACHE_LIMIT)."
    log.line(notice, text.count(images, "unused image"), units.show_size(limit))
  end
end

return cache
