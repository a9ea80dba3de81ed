-- A report as one page that needs nothing else. Each trial's evidence is a block of JSON of its
-- own, parsed only when that trial is opened. They come last, so the page works while they load.
local core = require "sbx.core"
local evidence = require "sbx.report.evidence"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local outline = require "sbx.report.outline"
local text = require "sbx.util.text"

local STYLE = require "sbx.report.page.style.css"
local TEMPLATE = require "sbx.report.page.index.html"
local SCRIPT = table.concat {
  require "sbx.report.page.elements.js",
  require "sbx.report.page.overview.js",
  require "sbx.report.page.trial.js",
  (require "sbx.report.page.grid.js"),
}

---Where room is short, a trial that did not pass gets this many times as much as one that did.
local WEIGHT_OF_A_FAILURE = 4
local MOST_FOR_A_TRIAL = 8 << 20

---What lets the page's own script run under its content security policy, and no other.
---@return string
local function script_hash()
  return core.base64((core.sha256(SCRIPT):gsub("%x%x", function(hex)
    return string.char(tonumber(hex, 16))
  end)))
end

---@param id string
---@param value table
---@return string
local function data_block(id, value)
  local inert = text.printable_json(json.encode(value)):gsub("<", "\\u003c")
  return ('<script type="application/json" id="%s">%s</script>\n'):format(id, inert)
end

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
local function shorten(topics, room)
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

---@param slot sbx.Slot
---@return integer
local function weight_of(slot)
  return slot.result and slot.result.outcome == "pass" and 1 or WEIGHT_OF_A_FAILURE
end

---@param number integer the trial's, from 0
---@param slot sbx.Slot
---@param room integer
---@return string block
---@return boolean is_shortened
local function trial_block(number, slot, room)
  local topics = evidence.of(slot)
  local is_shortened = shorten(topics, room)
  for _, part in ipairs(topics.pictures or {}) do
    part.path = nil
    if part.kind == "picture" then
      part.text = core.base64(part.text)
    end
  end
  return data_block("trial-" .. number, { topics = topics, shortened = is_shortened }), is_shortened
end

---What one trial leaves of its share goes to those after it.
---@param report sbx.Report
---@param room integer
---@param write fun(text: string)
local function write_trials(report, room, write)
  local slots, weights, shortened = {}, 0, 0
  for _, subject in ipairs(report.subjects) do
    for _, slot in ipairs(subject.slots) do
      slots[#slots + 1], weights = slot, weights + weight_of(slot)
    end
  end
  for position, slot in ipairs(slots) do
    local share = math.min(math.max(room, 0) * weight_of(slot) // weights, MOST_FOR_A_TRIAL)
    local block, is_shortened = trial_block(position - 1, slot, share)
    room, weights = room - #block, weights - weight_of(slot)
    shortened = shortened + (is_shortened and 1 or 0)
    write(block)
  end
  if shortened > 0 then
    local message = "The page shortens %s; --max-size, --task or --model leaves them more room."
    log.line(message, text.count(shortened, "trial"))
  end
end

---@param report sbx.Report
---@param is_full? boolean
---@return table
local function overview_of(report, is_full)
  local rows, trials, sections = {}, {}, outline.of(report, { full = is_full })
  for position, row in ipairs(report.rows) do
    local groups = row.groups and row.groups[2] and row.groups
    rows[position] =
      { name = row.name, score = row.score, interval = row.interval, groups = groups }
  end
  for position, trial in ipairs(report.trials) do
    trials[position] = {
      name = trial.name,
      task = trial.task,
      group = trial.group,
      attempt = trial.attempt,
      outcome = trial.outcome,
      score = trial.score,
      reason = trial.reason,
      flagged = (trial.flags or 0) > 0 or trial.metered == false or nil,
    }
  end
  return { title = report.title, rows = rows, sections = sections, trials = trials }
end

---@type sbx.ReportFormat
return function(report, options, write)
  local overview = data_block("overview", overview_of(report, options.full))
  local fillings =
    { style = STYLE, script = SCRIPT, script_hash = script_hash(), overview = overview }
  local start = TEMPLATE:gsub("{{([%w_]+)}}", fillings)
  write(start)
  write_trials(report, options.max_size - #start, write)
end
