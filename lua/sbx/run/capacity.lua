-- How many trials the engine's machine has room for at once.
local text = require "sbx.util.text"
local units = require "sbx.util.units"

local capacity = {}

---A cluster's size is not known. Its scheduler keeps pods waiting that do not fit.
capacity.JOBS_ON_A_CLUSTER = 4

---A paused workspace keeps its memory while its grader runs, but takes no CPU.
local SANDBOXES_IN_MEMORY = 2

---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return integer by_cores
---@return integer by_memory
local function room(limits, machine)
  local by_memory = machine.memory // (SANDBOXES_IN_MEMORY * limits.memory)
  return math.max(math.floor(machine.cpus / limits.cpus + 1e-9), 1), math.max(by_memory, 1)
end

---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return integer
function capacity.jobs(limits, machine)
  return machine.cpus == 0 and capacity.JOBS_ON_A_CLUSTER or math.min(room(limits, machine))
end

---@param jobs integer trials at once
---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return string? warning if they do not fit
function capacity.warning(jobs, limits, machine)
  local by_cores, by_memory = room(limits, machine)
  local wanted, had = {}, {}
  if jobs > by_cores then
    table.insert(wanted, ("%.14g cores"):format(jobs * limits.cpus))
    table.insert(had, text.count(machine.cpus, "core"))
  end
  if jobs > by_memory then
    table.insert(wanted, units.show_size(1.0 * jobs * SANDBOXES_IN_MEMORY * limits.memory))
    table.insert(had, units.show_size(machine.memory))
  end
  if #wanted == 0 or machine.cpus == 0 then
    return nil
  end
  local warning = "Warning: %d trials at once may use %s, and the engine has %s, "
    .. "so the load may decide scores; -j %d fits."
  local fitting = math.min(by_cores, by_memory)
  return warning:format(jobs, table.concat(wanted, " and "), table.concat(had, " and "), fitting)
end

return capacity
