-- Runs one turn of an agent that uses a model: serves its gateway, and stops it when it must stop.
local concurrent = require "sbx.util.concurrent"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"

local supervisor = {}

local SECONDS_TO_ABORT = 5
local SECONDS_BETWEEN_LOOKS = 0.5

---@param turn sbx.Turn
---@return boolean?
local function is_cancelled(turn)
  local cancel_file = turn.context.files.path .. "/cancel"
  if fs.kind(cancel_file) then
    fs.remove(cancel_file)
    turn:cancel()
  end
  return turn.cancelled
end

---When time runs out in a call that is silent, only its end shows whether the model or the provider
---has used the time. No work is done meanwhile.
---@param turn sbx.Turn
---@param meter sbx.Meter
local function await_call(turn, meter)
  local box = turn.box
  if box then
    box:pause()
  end
  while
    not turn.stopped
    and turn:remaining() <= 0
    and meter:is_calling()
    and not is_cancelled(turn)
  do
    errors.must(turn.changed:wait(SECONDS_BETWEEN_LOOKS))
  end
  if box then
    box:resume()
  end
end

---@param turn sbx.Turn
local function await_stop(turn)
  local meter = turn.context.meter
  while not turn.stopped do
    turn.transcript:save()
    if is_cancelled(turn) then
      return
    elseif turn:remaining() > 0 then
      errors.must(turn.changed:wait(math.min(turn:remaining(), SECONDS_BETWEEN_LOOKS)))
    elseif meter and meter:is_calling() then
      await_call(turn, meter)
    else
      turn:stop "time"
    end
  end
end

---Returns when the agent has had its chance to stop by itself.
---@param agent sbx.Agent
---@param turn sbx.Turn
local function watch(agent, turn)
  await_stop(turn)
  local function wait()
    concurrent.sleep(SECONDS_TO_ABORT)
  end
  concurrent.race {
    wait,
    function()
      if agent.abort then
        agent.abort(turn)
      end
      wait()
    end,
  }
end

---@param agent sbx.Agent
---@param turn sbx.Turn
local function begin(agent, turn)
  local context = turn.context
  if agent.gateway and turn.box and context.meter and not turn.served then
    turn:open_gateway()
  end
  if agent.gateway or not context.meter then
    context.trajectory:add_stand_in(turn.prompt)
  end
  if not context.meter then
    turn.transcript:begin_step()
  end
end

---@param turn sbx.Turn
---@param what string the agent did
local function blame_agent(turn, what)
  local refusal = turn.served and turn.served.last_note
  local message = ("the %s agent %s"):format(turn.context.settings.name, what)
  message = refusal and ("%s\nThe gateway last answered %s"):format(message, refusal) or message
  error(errors.new("agent_failed", "infrastructure", message))
end

---@param agent sbx.Agent
---@param turn sbx.Turn
---@param given any the reason that the agent gave
---@return string? cut_off
local function judge(agent, turn, given)
  local meter = turn.context.meter
  local ending = (turn.stopped or given) and turn:end_processes()
  if turn.cancelled then
    error(errors.new("trial_cancelled", "caller", "the trial was cancelled"))
  elseif given ~= nil and type(given) ~= "string" then
    errors.misuse("the %s agent gave a %s as its reason for stopping", agent.name, type(given))
  end
  local cut_off = turn.stopped or given
  if cut_off == "agent_failed" and meter and meter.steps == 0 then
    blame_agent(turn, "failed before the model had answered: " .. ending)
  end
  return cut_off
end

---@param agent sbx.Agent
---@param turn sbx.Turn
---@param act fun(): string? calls the agent, and returns the reason that it gives
---@return string? cut_off
function supervisor.run(agent, turn, act)
  begin(agent, turn)
  local given
  concurrent.race {
    function()
      given = act()
      given = not turn.stopped and turn.served and turn.served:judge() or given
    end,
    function()
      watch(agent, turn)
    end,
    turn.served and function()
      turn.served:serve()
    end,
  }
  turn.transcript:save()
  return judge(agent, turn, given)
end

---Raises if work that did not pass was none of the model's, since the agent never asked it.
---@param turn sbx.Turn
function supervisor.check_model_was_asked(turn)
  local context, gateway = turn.context, turn.served
  local had_its_chance = not turn.stopped or turn.stopped == "time"
  if
    gateway
    and had_its_chance
    and not context.meter.was_asked
    and not context.settings.access.network
  then
    blame_agent(turn, "never reached the model")
  end
end

return supervisor
