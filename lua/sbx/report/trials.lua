-- Each trial as one flat record, as tables list it.
local json = require "sbx.util.json"
local resources = require "sbx.report.resources"

local trials = {}

---@class sbx.FlatTrial
---@field name string its entrant's
---@field task string
---@field attempt integer
---@field outcome string
---@field [string] string|number|boolean

---The fields that come from the result: each a name, a type, and the keys that lead to it.
local OF_THE_RESULT = {
  { "score", "number", "score" },
  { "reason", "string", "reason" },
  { "first_turn_score", "number", "turns", 1, "score" },
  { "steps", "number", "steps" },
  { "input_tokens", "number", "tokens", "input" },
  { "cached_tokens", "number", "tokens", "cached" },
  { "output_tokens", "number", "tokens", "output" },
  { "reasoning_tokens", "number", "tokens", "reasoning" },
  { "cost", "number", "cost" },
  { "metered", "boolean", "metered" },
  { "seconds", "number", "seconds", "total" },
  { "agent_seconds", "number", "seconds", "agent" },
  { "grading_seconds", "number", "seconds", "grading" },
}

trials.FIELDS = { "name", "suite", "agent", "model", "task", "group", "attempt", "outcome" }
for _, field in ipairs(OF_THE_RESULT) do
  table.insert(trials.FIELDS, field[1])
end
for _, name in ipairs {
  "peak_memory",
  "cpu_seconds",
  "hit_memory_limit",
  "hit_pids_limit",
  "turns",
  "flags",
  "folder",
} do
  table.insert(trials.FIELDS, name)
end

---@param entrant sbx.Entrant
---@param slot sbx.Slot
---@return sbx.FlatTrial
function trials.flatten(entrant, slot)
  local result = slot.result
  local trial = {
    name = entrant.name,
    suite = entrant.record.suite.name,
    agent = entrant.record.agent.name,
    model = slot.model,
    task = slot.task,
    group = slot.group,
    attempt = slot.attempt,
    outcome = result and result.outcome or "unfinished",
    turns = result and #result.turns,
    flags = result and #(json.get("table", result, "flags") or {}),
    folder = slot.run.path .. "/" .. slot.folder,
  }
  for _, field in ipairs(OF_THE_RESULT) do
    trial[field[1]] = json.get(field[2], result, table.unpack(field, 3))
  end
  resources.add(trial --[[@as table]], result)
  return trial
end

return trials
