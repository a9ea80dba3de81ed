-- A suite's set-up of its workspaces, done once for all the trials of a task.
local concurrent = require "sbx.util.concurrent"
local sandbox = require "sbx.sandbox"
local snapshots = require "sbx.sandbox.snapshot"
local tables = require "sbx.util.tables"

---@class sbx.Preparation
---@field mutex sbx.Mutex
---@field snapshot? sbx.Snapshot
---@field value any what the set-up returned
---@field network? sbx.NetworkOption what it changed the network to

---Those of one task.
---@class sbx.Preparations
---@field private trials_left integer
---@field private all table<string, sbx.Preparation> by their position in a trial, and their image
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
function Preparations.can_be_shared(options)
  for _, mount in ipairs(options.mounts or {}) do
    if mount.writable then
      return false
    end
  end
  local has_processes = options.entrypoint or options.command or next(options.services or {})
  return not has_processes and snapshots.is_supported()
end

---@param box sbx.Sandbox
---@param prepare fun(box: sbx.Sandbox): any
---@param shared sbx.Preparation which gets the outcome
local function set_up(box, prepare, shared)
  local watcher = sandbox.watcher(box) --[[@as sbx.TrialWatcher]]
  local first_network = watcher.network
  local value = prepare(box)
  box:kill_all()
  shared.snapshot, shared.value = box:snapshot(), value
  if watcher.network ~= first_network then
    shared.network = watcher.network
  end
end

---The trial that does the set-up gets a copy too, even if it is the only one. A copy differs from
---its original, as in what counts against the disk limit, and no score may depend on that.
---@param position integer among the trial's prepared workspaces
---@param options sbx.SandboxOptions complete
---@param prepare fun(box: sbx.Sandbox): any
---@param open fun(options: sbx.SandboxOptions): sbx.Sandbox
---@return sbx.Sandbox
---@return any value
function Preparations:open(position, options, prepare, open)
  local key = position .. " " .. options.image.id
  self.all[key] = self.all[key] or { mutex = concurrent.mutex() }
  local shared = self.all[key]
  do
    local _ <close> = shared.mutex:hold()
    if not shared.snapshot then
      local original <close> = open(options)
      set_up(original, prepare, shared)
      local source = options.image --[[@as sbx.Snapshot]]
      shared.snapshot.has_agents_work = source.has_agents_work
    end
  end
  local box = open(tables.merge(options, { image = shared.snapshot }))
  if shared.network ~= nil then
    box:set_network(shared.network)
  end
  return box, shared.value
end

---Called once for each trial, after its last try.
function Preparations:finish()
  self.trials_left = self.trials_left - 1
  if self.trials_left > 0 then
    return
  end
  for _, shared in pairs(self.all) do
    if shared.snapshot then
      snapshots.release(shared.snapshot)
    end
  end
  self.all = {}
end

return Preparations
