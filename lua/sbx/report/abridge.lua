-- Fits a trial's evidence into its share of a page.
local evidence = require "sbx.report.evidence"
local text = require "sbx.util.text"

local abridge = {}

local PART_OVERHEAD = 90
local SHORTEST = 300

---The longest that a text may be for all to fit: short ones stay whole, and the rest share alike.
---@param parts sbx.Part[]
---@param room integer
---@return integer
local function longest_fitting(parts, room)
  local sizes = {}
  for position, part in ipairs(parts) do
    sizes[position], room = #part.text, room - PART_OVERHEAD
  end
  table.sort(sizes)
  for position, size in ipairs(sizes) do
    local share = room // (#sizes - position + 1)
    if size > share then
      return math.max(share, SHORTEST)
    end
    room = room - size
  end
  return math.maxinteger
end

---Drops parts from the middle until the rest would fit at their shortest.
---@param parts sbx.Part[]
---@param room integer
---@return sbx.Part[]
local function thin_out(parts, room)
  local head, tail = 0, 0
  while head + tail < #parts do
    local part = parts[head < tail and head + 1 or #parts - tail]
    room = room - PART_OVERHEAD - math.min(#part.text, SHORTEST)
    if room < 0 and head > 0 then
      local kept, dropped = table.move(parts, 1, head, 1, {}), #parts - head - tail
      kept[head + 1] =
        { kind = "note", title = "…", text = text.count(dropped, "part") .. " left out." }
      return table.move(parts, #parts - tail + 1, #parts, head + 2, kept)
    elseif head < tail then
      head = head + 1
    else
      tail = tail + 1
    end
  end
  return parts
end

---A picture is whole or absent, and the pictures may take three quarters of the room.
---@param pictures sbx.Part[]
---@param room integer
---@return integer room that is left
---@return boolean is_shortened
local function fit_pictures(pictures, room)
  local reserved, is_shortened = room // 4, false
  for position = #pictures, 1, -1 do
    local picture = pictures[position]
    local size = #picture.text * 4 // 3
    if room - size >= reserved then
      room = room - size
    else
      pictures[position] = { kind = "note", title = picture.title, text = "Left out." }
      is_shortened = true
    end
  end
  return room, is_shortened
end

---Changes the evidence so that it takes about `room` bytes at most.
---@param topics sbx.Evidence
---@param room integer
---@return boolean is_shortened
function abridge.fit(topics, room)
  local left, is_shortened = fit_pictures(topics.pictures or {}, room)
  local texts = {}
  for _, topic in ipairs(evidence.TOPICS) do
    local parts = topics[topic]
    if parts and topic ~= "pictures" then
      topics[topic] = thin_out(parts, left * 2 // 3)
      is_shortened = is_shortened or topics[topic] ~= parts
      table.move(topics[topic], 1, #topics[topic], #texts + 1, texts)
    end
  end
  local longest = longest_fitting(texts, left)
  for _, part in ipairs(texts) do
    is_shortened = is_shortened or #part.text > longest
    part.text = text.clip(part.text, longest)
  end
  return is_shortened
end

return abridge
