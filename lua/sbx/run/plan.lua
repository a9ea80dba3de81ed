-- Which trials a run is made of, and how many of them the machine can run at once.
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local task_lists = require "sbx.suite.tasks"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

local plan = {}

---@class sbx.Job
---@field task sbx.Task
---@field group? string
---@field model? string
---@field attempt integer
---@field last_error? sbx.TrialResult the result that stands until it has run again

---Sets the engine up, which the suite may need for it, and loads the chosen tasks.
---@param spec sbx.Spec
---@param suite sbx.Suite
---@return sbx.Task[]
---@return sbx.DataFacts
function plan.tasks(spec, suite)
  -- Whatever the script opened while it loaded was opened without the flags.
  engine.close()
  engine.configure(spec:engine_settings())
  local tasks, data = task_lists.load(suite, spec.options)
  return task_lists.choose(tasks, { globs = spec.task, limit = spec.limit, shard = spec.shard }),
    data
end

---The tasks that have these ids, in their order.
---@param tasks sbx.Task[]
---@param ids string[]
---@param refuse fun(id: string): any for one that is missing
---@return sbx.Task[]
function plan.tasks_by_id(tasks, ids, refuse)
  local by_id, chosen = {}, {}
  for _, task in ipairs(tasks) do
    by_id[task.id] = task
  end
  for position, id in ipairs(ids) do
    chosen[position] = by_id[id] or refuse(id)
  end
  return chosen
end

---A task's trials stand together, so that its image is needed for one stretch of the run.
---@param setup sbx.Setup
---@param tasks sbx.Task[]
---@param includes? fun(job: sbx.Job): any
---@return sbx.Job[]
function plan.jobs(setup, tasks, includes)
  local jobs, group_by, names = {}, setup.suite.group_by, setup.models.names
  for _, task in ipairs(tasks) do
    local group = group_by and task[group_by]
    if group_by and type(group) ~= "string" then
      errors.usage("the suite groups tasks by '%s', and %s has no such text", group_by, task.id)
    end
    for position = 1, math.max(#names, 1) do
      for attempt = 1, setup.spec.attempts do
        local job = { task = task, group = group, model = names[position], attempt = attempt }
        if not includes or includes(job) then
          table.insert(jobs, job)
        end
      end
    end
  end
  return jobs
end

---A cluster's size is not known. Its scheduler keeps pods waiting that do not fit.
local JOBS_ON_A_CLUSTER = 4

---A paused workspace keeps its memory while its grader runs, but takes no CPU.
local SANDBOXES_IN_MEMORY = 2

---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return integer by_cores
---@return integer by_memory
local function capacity(limits, machine)
  local by_memory = machine.memory // (SANDBOXES_IN_MEMORY * limits.memory)
  return math.max(math.floor(machine.cpus / limits.cpus + 1e-9), 1), math.max(by_memory, 1)
end

---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return integer
function plan.trials_that_fit(limits, machine)
  return machine.cpus == 0 and JOBS_ON_A_CLUSTER or math.min(capacity(limits, machine))
end

---@param jobs integer trials at once
---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return string? warning if they do not fit
function plan.crowding(jobs, limits, machine)
  local by_cores, by_memory = capacity(limits, machine)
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

return plan
