-- A trial's use of the judge model, which is metered and recorded apart from the agent's.
local Clock = require "sbx.trial.clock"
local Conversation = require "sbx.model.conversation"
local Meter = require "sbx.model.meter"
local Trajectory = require "sbx.trial.trajectory"
local errors = require "sbx.util.errors"

local judging = {}

---@class sbx.JudgeSpending: sbx.Spending
---@field model string
---@field steps integer

---@param state sbx.TrialState
---@param options? sbx.ConversationOptions
---@return sbx.Conversation
function judging.conversation(state, options)
  local model = state.config.judge
    or errors.misuse "trial:judge needs judge = true, or a model's name, in the suite"
  state.judge = state.judge
    or Meter.new {
      model = model,
      budgets = {},
      clock = Clock.new(math.huge),
      trajectory = Trajectory.new(
        { name = "judge" },
        model.name,
        state.store,
        state.folder .. "/judge.json"
      ),
      is_judge = true,
    }
  return Conversation.new(state.judge, options, "trial:judge", function(send)
    local reply, cut_off = send()
    state.judge.trajectory:save()
    return reply, cut_off
  end)
end

---@param state sbx.TrialState
---@return sbx.JudgeSpending?
function judging.spending(state)
  local meter = state.judge
  return meter
    and { model = meter.model.name, steps = meter.steps, tokens = meter.tokens, cost = meter.cost }
end

return judging
