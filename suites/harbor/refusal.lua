-- Why a task cannot be run. Whatever reads a task raises one, and the task is then skipped.
local refusal = {}

---@class harbor.Refusal
---@field reason string
---@field problem string
local Refusal = {}

function Refusal:__tostring()
  return self.problem
end

---@param reason string
---@return fun(format: string, ...): any
local function raiser(reason)
  return function(format, ...)
    error(setmetatable({ reason = reason, problem = format:format(...) }, Refusal))
  end
end

refusal.invalid = raiser "invalid_task"
refusal.unsupported = raiser "unsupported"
refusal.needs_variable = raiser "needs_variable"

---@param action function
---@return harbor.Refusal? refusal if `action` raised one
function refusal.from(action, ...)
  local finished, failure = pcall(action, ...)
  if finished then
    return nil
  elseif getmetatable(failure) ~= Refusal then
    error(failure, 0)
  end
  return failure
end

return refusal
