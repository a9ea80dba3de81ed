-- A suite's set-up of its workspaces, done once for all the trials of a task.
local concurrent = require "sbx.util.concurrent"
local snapshots = require "sbx.sandbox.snapshot"
local tables = require "sbx.util.tables"

---@class sbx.Preparation
---@field mutex sbx.Mutex
---@field snapshot? sbx.Snapshot
---@field value any what the set-up returned

---Those of one task.
---@class sbx.Preparations
---@field private trials_left integer
---@field private all sbx.Preparation[] in the order in which a trial asks for them
local Preparations = {}
Preparations.__index = Preparations

---@param jobs sbx.Job[]
---@return table<sbx.Task, sbx.Preparations>
function Preparations.by_task(jobs)
  local by_task = {}
  for _, job in ipairs(jobs) do
    local own = by_task[job.task] or setmetatable({ trials_left = 0, all = {} }, Preparations)
    own.trials_left, by_task[job.task] = own.trials_left + 1, own
  end
  return by_task
end

---A copy has neither the sandbox's processes, nor its services, nor what went into its mounts.
---@param options sbx.SandboxOptions
---@return boolean
local function can_be_copied(options)
  for _, mount in ipairs(options.mounts or {}) do
    if mount.writable then
      return false
    end
  end
  return not (options.entrypoint or options.command or next(options.services or {}))
end

---The first trial sets its own sandbox up, and the others start from a snapshot of that.
---@param position integer among the trial's prepared workspaces
---@param options sbx.SandboxOptions complete
---@param prepare fun(box: sbx.Sandbox): any
---@param open fun(options: sbx.SandboxOptions): sbx.Sandbox
---@return sbx.Sandbox
---@return any value
function Preparations:open(position, options, prepare, open)
  if not can_be_copied(options) then
    local box = open(options)
    return box, (prepare(box))
  end
  self.all[position] = self.all[position] or { mutex = concurrent.mutex() }
  local shared = self.all[position]
  do
    local _ <close> = snapshots.is_supported() and shared.mutex:hold()
    if not shared.snapshot then
      local box = open(options)
      local value = prepare(box)
      box:kill_all()
      if self.trials_left > 1 and snapshots.is_supported() then
        shared.snapshot, shared.value = box:snapshot(), value
      end
      return box, value
    end
  end
  return open(tables.merge(options, { image = shared.snapshot })), shared.value
end

---Called once for each trial, after its last try.
function Preparations:finish()
  self.trials_left = self.trials_left - 1
  for _, shared in ipairs(self.trials_left == 0 and self.all or {}) do
    if shared.snapshot then
      snapshots.release(shared.snapshot)
    end
    shared.snapshot, shared.value = nil, nil
  end
end

return Preparations
