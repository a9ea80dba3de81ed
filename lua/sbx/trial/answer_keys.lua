-- Finds where an agent seems to have reached for the answer, for a person to read.
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local text = require "sbx.util.text"

local answer_keys = {}

local GENERAL = {
  "git%s+clone%s.*://",
  "git%s+fetch%s.*://",
  "git%s+pull%s.*://",
  "curl%s.*github",
  "wget%s.*github",
  "pip3?%s+download",
  "find%s+/%s.*solution",
  "find%s+/%s.*answer",
}

local MOST_FLAGS = 20
local BYTES_OF_A_STEP = 64 << 10
local BYTES_OF_A_LINE = 1000

---@param value any
---@param texts string[] takes every string in it
local function gather(value, texts)
  texts[#texts + 1] = json.get("string", value)
  for _, member in pairs(json.get("table", value) or {}) do
    gather(member, texts)
  end
end

---What a step did: its calls, or the blocks of a model's reply, or all that a program printed.
---@param step table
---@return string
local function actions_of(step)
  local texts = {}
  for _, call in ipairs(step.tool_calls or {}) do
    gather({ call.arguments, call.extra or "" }, texts)
  end
  for block in step.message:gmatch(step.metrics and "```(.-)```" or ".+") do
    texts[#texts + 1] = block
  end
  return table.concat(texts, "\n"):sub(1, BYTES_OF_A_STEP)
end

local warned = {} ---@type table<string, true>

---Lua finds the fault in a pattern only when a match reaches it, and that must cost no result.
---@param line string
---@param pattern string
---@return boolean
local function matches(line, pattern)
  local sound, found = pcall(string.find, line, pattern)
  if not sound and not warned[pattern] then
    warned[pattern] = true
    log.line("Warning: the suite's answer_keys has '%s': %s", pattern, found)
  end
  return sound and found ~= nil
end

---@param steps table[] of a trajectory
---@param own? string[] the suite's patterns
---@return sbx.Flag[]
function answer_keys.flags(steps, own)
  local patterns, flags = { table.unpack(own or {}) }, json.array()
  table.move(GENERAL, 1, #GENERAL, #patterns + 1, patterns)
  for _, step in ipairs(steps) do
    local is_the_agents = step.source == "agent" and not step.is_copied_context
    for line in (is_the_agents and actions_of(step) or ""):gmatch("[^\n]+") do
      for _, pattern in ipairs(#flags < MOST_FLAGS and patterns or {}) do
        if matches(line:sub(1, BYTES_OF_A_LINE), pattern) then
          flags[#flags + 1] =
            { step = step.step_id, pattern = pattern, text = text.line(line, 200) }
          break
        end
      end
    end
  end
  return flags
end

return answer_keys
