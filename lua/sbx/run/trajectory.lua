-- What was said and done in a trial, in the Agent Trajectory Interchange Format (ATIF).
local access = require "sbx.agents.access"
local core = require "sbx.core"
local json = require "sbx.json"
local text = require "sbx.text"

---@class sbx.Trajectory
---@field steps table[]
---@field hide fun(said: string): string takes the agent's forwarded secrets out
---@field private document table
---@field private write fun(text: string)
---@field private callers table<string, table> the steps whose calls have no result yet, by call
---@field private stand_in? table the step of a prompt that no request has brought yet
---@field private unanswered? string a hash of the last request's news, until there is a reply
---@field private room integer for what requests bring
---@field private changed? boolean
local Trajectory = {}
Trajectory.__index = Trajectory

local ROOM = 32 << 20
local LONGEST_TEXT = 1 << 20
local MOST_NEWS = 200

---@param agent sbx.AgentSettings
---@param model? string
---@param write fun(text: string)
---@return sbx.Trajectory
function Trajectory.new(agent, model, write)
  local document = {
    schema_version = "ATIF-v1.8",
    session_id = core.uuid(),
    agent = { name = agent.name, version = agent.version or core.version, model_name = model },
    steps = {},
  }
  local trajectory = { document = document, steps = document.steps, write = write }
  trajectory.callers, trajectory.room, trajectory.hide = {}, ROOM, access.hider(agent.access)
  return setmetatable(trajectory, Trajectory)
end

---@param source "system"|"user"|"agent"
---@param message string
---@return table step
function Trajectory:add_message(source, message)
  local steps = self.steps
  if source ~= "agent" and self.stand_in and self.stand_in == steps[#steps] then
    steps[#steps] = nil
  end
  steps[#steps + 1] = {
    step_id = #steps + 1,
    timestamp = os.date("!%Y-%m-%dT%H:%M:%SZ"),
    source = source,
    message = message,
  }
  self.changed = true
  return steps[#steps]
end

---Records a prompt for now. The agent's first request shows what it really made of it.
---@param prompt string
function Trajectory:add_stand_in(prompt)
  self.stand_in = nil -- that of an earlier turn stays
  self.stand_in = self:add_message("user", prompt)
end

---@param step table
---@param message string
function Trajectory:revise(step, message)
  step.message, self.changed = message, true
end

---@param reply sbx.Reply
---@param cost? number
function Trajectory:add_reply(reply, cost)
  local step, tokens =
    self:add_message("agent", text.clip(reply.content, LONGEST_TEXT)), reply.tokens
  ---@cast tokens -?
  step.reasoning_content = reply.reasoning ~= "" and text.clip(reply.reasoning, LONGEST_TEXT) or nil
  step.metrics = {
    prompt_tokens = tokens.input,
    completion_tokens = tokens.output,
    cached_tokens = tokens.cached,
    cost_usd = cost,
    extra = { reasoning_tokens = tokens.reasoning, finish_reason = reply.finish_reason },
  }
  for position, call in ipairs(reply.tool_calls) do
    step.tool_calls = step.tool_calls or {}
    step.tool_calls[position] = {
      tool_call_id = call.id,
      function_name = call.name,
      arguments = call.parsed or {},
      extra = not call.parsed and { unparsed_arguments = call.arguments } or nil,
    }
    self.callers[call.id] = step
  end
  self.unanswered = nil
end

---Adds a tool's result to the step that called it.
---@param call_id string
---@param content string
function Trajectory:add_observation(call_id, content)
  local step = self.callers[call_id]
  step.observation = step.observation or { results = {} }
  table.insert(step.observation.results, { source_call_id = call_id, content = content })
  self.callers[call_id], self.changed = nil, true
end

---@private
---@param said sbx.Said
---@return string
function Trajectory:fit(said)
  local kept = text.clip(self.hide(said.text), math.min(self.room, LONGEST_TEXT))
  self.room = math.max(self.room - #kept, 0)
  return kept
end

---The end of a history that no earlier request has brought: all that follows the last reply, and
---any results from before it that are still awaited.
---@private
---@param history sbx.Said[]
---@return sbx.Said[]
function Trajectory:news_in(history)
  local news, taken, passed_reply = {}, {}, false
  for position = #history, 1, -1 do
    local said = history[position]
    local is_awaited = said.call_id and self.callers[said.call_id] and not taken[said.call_id]
    passed_reply = passed_reply or said.role == "assistant"
    if #news < MOST_NEWS and (is_awaited or not passed_reply) then
      taken[said.call_id or ""] = true
      table.insert(news, 1, said)
    end
  end
  return news
end

---Records what is new in the history that an agent sends. A request sent again adds nothing.
---@param history sbx.Said[]
function Trajectory:add_history(history)
  local fingerprint = core.sha256(#history .. (history[#history] or { text = "" }).text)
  if fingerprint == self.unanswered or self.room == 0 then
    return
  end
  self.unanswered = fingerprint
  for _, said in ipairs(self:news_in(history)) do
    self.room = math.max(self.room - 200, 0) -- for the step itself
    if self.callers[said.call_id] then
      self:add_observation(said.call_id, self:fit(said))
    else
      self:add_message(said.role == "system" and "system" or "user", self:fit(said))
    end
  end
end

function Trajectory:save()
  if self.changed and #self.steps > 0 then
    self.changed = false
    self.write(json.encode(self.document, { pretty = true }) .. "\n")
  end
end

return Trajectory
