-- A report as one page that needs nothing else. Each trial's evidence is a block of JSON of its
-- own, parsed only when that trial is opened. They come last, so the page works while they load.
local abridge = require "sbx.report.abridge"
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

local DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local DIGIT_PAIRS = {}
for value = 0, 4095 do
  local high, low = (value >> 6) + 1, (value & 63) + 1
  DIGIT_PAIRS[value] = DIGITS:sub(high, high) .. DIGITS:sub(low, low)
end

---@param bytes string
---@return string
local function base64(bytes)
  local padding, digits = -#bytes % 3, {}
  local padded = bytes .. ("\0"):rep(padding)
  for position = 1, #padded, 3 do
    local value = (">I3"):unpack(padded, position)
    digits[#digits + 1] = DIGIT_PAIRS[value >> 12] .. DIGIT_PAIRS[value & 4095]
  end
  return table.concat(digits):sub(1, -padding - 1) .. ("="):rep(padding)
end

---What lets the page's own script run under its content security policy, and no other.
---@return string
local function script_hash()
  return base64((core.sha256(SCRIPT):gsub("%x%x", function(hex)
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
  local is_shortened = abridge.fit(topics, room)
  for _, part in ipairs(topics.pictures or {}) do
    part.text, part.path = part.kind == "picture" and base64(part.text) or part.text, nil
  end
  return data_block("trial-" .. number, { topics = topics, shortened = is_shortened }), is_shortened
end

---What one trial leaves of its share goes to those after it.
---@param report sbx.Report
---@param room integer
---@param write fun(text: string)
local function write_trials(report, room, write)
  local slots, weights, shortened = {}, 0, 0
  for _, entrant in ipairs(report.entrants) do
    for _, slot in ipairs(entrant.slots) do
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
