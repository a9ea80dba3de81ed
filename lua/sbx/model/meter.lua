-- A trial's calls to its model, whoever makes them: the retries, the counts and the budgets.
local Draft = require "sbx.model.draft"
local concurrent = require "sbx.concurrent"
local core = require "sbx.core"
local errors = require "sbx.errors"
local json = require "sbx.json"
local log = require "sbx.log"
local text = require "sbx.text"
local upstream = require "sbx.model.upstream"

---Dollars for a million tokens.
---@alias sbx.Price { input: number, output: number, cached: number, cache_write: number }

---@class sbx.ModelSettings
---@field endpoint sbx.Endpoint
---@field sampling table fields set in every request
---@field retries integer
---@field stall_timeout number
---@field max_steps integer model calls in a trial
---@field max_trial_tokens? integer input and output together
---@field max_trial_cost? number
---@field prices? table<string, sbx.Price> by model
---@field context_window? integer as the user gave it
---@field facts? table<string, sbx.ModelFacts> by model, for agents that need them

---@class sbx.Meter
---@field model string
---@field settings sbx.ModelSettings
---@field steps integer
---@field tokens sbx.Tokens
---@field cost? number
---@field prompt? { system_hash: string, tools_hash: string } of the first request
---@field private clock sbx.Clock
---@field private trajectory sbx.Trajectory
---@field private save_prompt fun(prompt: table)
---@field private price? sbx.Price
---@field private under_way table<sbx.ModelRequest, sbx.Draft|true> true between tries
---@field private trouble? sbx.ModelFailure the provider's last, until it replies again
---@field private broken_streams integer since the last whole reply
local Meter = {}
Meter.__index = Meter

local BYTES_PER_TOKEN = 4
local LONG_SILENCE = 30

---@param model string
---@param settings sbx.ModelSettings
---@param clock sbx.Clock
---@param trajectory sbx.Trajectory
---@param save_prompt fun(prompt: table)
---@return sbx.Meter
function Meter.new(model, settings, clock, trajectory, save_prompt)
  local price = settings.prices and settings.prices[model]
  return setmetatable({
    model = model,
    settings = settings,
    clock = clock,
    trajectory = trajectory,
    save_prompt = save_prompt,
    price = price,
    steps = 0,
    tokens = { input = 0, output = 0, cached = 0, reasoning = 0 },
    cost = price and 0,
    under_way = {},
    broken_streams = 0,
  }, Meter)
end

---The budget that is used up, if any is.
---@return ("time"|"steps"|"tokens"|"cost")?
function Meter:exhausted()
  local settings, tokens, steps = self.settings, self.tokens, self.steps
  for _ in pairs(self.under_way) do
    steps = steps + 1
  end
  return self.clock:remaining() <= 0 and "time"
    or steps >= settings.max_steps and "steps"
    or tokens.input + tokens.output >= (settings.max_trial_tokens or math.huge) and "tokens"
    or (self.cost or 0) >= (settings.max_trial_cost or math.huge) and "cost"
    or nil
end

---Puts the run's sampling settings and its model in place of whatever a request asks for.
---@param dialect sbx.Dialect
---@param body table
function Meter:pin(dialect, body)
  local messages = body.messages
  for field, value in pairs(self.settings.sampling) do
    if value == json.null then
      body[field] = nil
    else
      dialect.pin(body, field, value)
    end
  end
  body.model, body.messages = self.model, messages
end

---@private
---@param request sbx.ModelRequest
function Meter:keep_prompt(request)
  local texts = {}
  for _, said in ipairs(request.dialect.history(request.body)) do
    texts[#texts + 1] = said.role == "system" and said.text or nil
  end
  local system, tools =
    self.trajectory.hide(table.concat(texts, "\n")),
    request.body.tools or json.get("table", request.body, "input", 1, "tools") or json.array()
  self.prompt = { system_hash = core.sha256(system), tools_hash = core.sha256(json.encode(tools)) }
  self.save_prompt {
    system = system,
    system_hash = self.prompt.system_hash,
    tools = tools,
    tools_hash = self.prompt.tools_hash,
  }
end

---Fills in what the provider has not counted.
---@param request sbx.ModelRequest
---@param draft sbx.Draft
---@param reply sbx.Reply
---@return sbx.Tokens
local function estimate(request, draft, reply)
  local written = #reply.content + #reply.reasoning
  for _, call in ipairs(reply.tool_calls) do
    written = written + #call.name + #call.arguments
  end
  local input = math.ceil(#request.text / BYTES_PER_TOKEN)
  local tokens = reply.tokens or { input = input, output = 0, cached = 0, reasoning = 0 }
  local output = math.ceil(math.max(written, draft.streamed) / BYTES_PER_TOKEN)
  tokens.output = math.max(tokens.output, output)
  return tokens
end

---@param price sbx.Price
---@param tokens sbx.Tokens
---@param cache_written integer
---@return number dollars
local function cost_of(price, tokens, cache_written)
  local fresh = math.max(tokens.input - tokens.cached - cache_written, 0)
  local input = fresh * price.input
    + tokens.cached * price.cached
    + cache_written * price.cache_write
  return (input + tokens.output * price.output) / 1e6
end

---Counts a reply, whole or not, and records it.
---@private
---@param request sbx.ModelRequest
---@param draft sbx.Draft
---@return sbx.Reply
function Meter:charge(request, draft)
  local reply = draft:finish(function(written)
    return self.trajectory.hide(self.settings.endpoint:redact_reply(written))
  end)
  local tokens = reply.tokens
  if not tokens or not draft:is_whole() then
    tokens, self.tokens.estimated = estimate(request, draft, reply), true
  end
  self.steps, reply.tokens = self.steps + 1, tokens
  for kind, count in pairs(tokens) do
    self.tokens[kind] = self.tokens[kind] + count
  end
  local cost = self.price and cost_of(self.price, tokens, reply.cache_written)
  self.cost = cost and self.cost + cost

  local seen = { [""] = true }
  for position, call in ipairs(reply.tool_calls) do
    call.id = seen[call.id] and ("call_%d_%d"):format(self.steps, position) or call.id
    seen[call.id] = true
  end
  self.trajectory:add_reply(reply, cost)
  return reply
end

---A reply that is abandoned midway is charged for, unless it is the provider that fails.
---@private
---@param request sbx.ModelRequest
---@return sbx.Reply? reply
---@return sbx.ModelFailure? failure
---@return boolean? begun
function Meter:try(request)
  local draft, before = Draft.new(), self.clock:used()
  self.under_way[request] = draft
  local ran, failure = pcall(upstream.try, self.settings, request, draft, self.clock)
  self.under_way[request] = true
  if ran and (not failure or failure.code or failure.cut_off) then
    self.trouble = nil
  end
  if ran and not failure then
    self.broken_streams = 0
    return self:charge(request, draft)
  end
  ---@cast failure sbx.ModelFailure
  if ran and not failure.cut_off then
    -- The agent can repeat a refused request at will, and must gain no time by it.
    self.clock:rewind(failure.code and self.clock:used() or before)
  elseif draft.begun and failure.cut_off ~= "context" then
    self:charge(request, draft)
  end
  if not ran then
    error(failure, 0)
  end
  return nil, failure, draft.begun
end

---Tries until there is a reply, or a failure that the caller must hear of: a budget, a refusal,
---or a break in a stream that it has begun to relay. Raises if the provider is of no more use.
---@param request sbx.ModelRequest
---@return sbx.Reply? reply
---@return sbx.ModelFailure? failure
function Meter:call(request)
  local exhausted, back_off = self:exhausted(), self.settings.endpoint.back_off
  if exhausted then
    return nil, { message = "out of budget: " .. exhausted, cut_off = exhausted }
  elseif not self.prompt then
    self:keep_prompt(request)
  end
  self.trajectory:save()
  self.under_way[request] = true
  local _ <close> = concurrent.defer(function()
    self.under_way[request] = nil
  end)

  for tried = self.broken_streams + 1, math.huge do
    self.trouble = back_off:pending() or self.trouble
    back_off:wait(self.clock)
    if self.trouble and request.is_awaited and not request.is_awaited() then
      return nil, self.trouble
    end
    local reply, failure, begun = self:try(request)
    if not failure or failure.cut_off or failure.code == "provider_refused" then
      return reply, failure
    elseif failure.code then
      error(errors.new(failure.code, "infrastructure", failure.message))
    elseif tried > self.settings.retries then
      local message = ("%s (tried %s)"):format(failure.message, text.count(tried, "time"))
      error(errors.new("provider_unavailable", "infrastructure", message))
    end
    self.trouble = failure
    local wait = back_off:extend(tried, failure)
    log.line("%s; trying again in %.1fs", failure.message, wait)
    if begun and request.relay then
      self.broken_streams = tried
      return nil, failure
    end
  end
end

---How the provider is failing this trial just now, if it is.
---@return string?
function Meter:provider_trouble()
  for _, draft in pairs(self.under_way) do
    local silence = draft ~= true and core.now() - draft.heard_at or 0
    if silence > math.min(LONG_SILENCE, self.settings.stall_timeout / 2) then
      return ("%s was silent for %.0f seconds"):format(self.settings.endpoint:address(), silence)
    end
  end
  return self.trouble and self.trouble.message
end

return Meter
