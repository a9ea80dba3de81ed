-- How many trials the engine can run at once. Without -j, each trial reserves the cores and memory
-- of its sandboxes before it opens them, and waits while others have those.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

---@class sbx.Size
---@field cpus number
---@field memory number bytes

---@class sbx.Capacity
---@field at_once integer the most trials that may be under way
---@field warning? string if -j asks for more than fits
---@field package size sbx.Size what may be reserved
---@field package reservations table<sbx.Reservation, true>
---@field package queue sbx.Reservation[] those that wait, the next first
---@field package changed sbx.core.Condition
---@field package has_waited? boolean
local Capacity = {}
Capacity.__index = Capacity

---One trial's part of the engine.
---@class sbx.Reservation
---@field package capacity sbx.Capacity
---@field package limits sbx.Limits
---@field package open table<table, sbx.Role> the sizes of its sandboxes, each with its services
---@field package held sbx.Size
---@field package is_waiting? boolean
---@field package mutex sbx.Mutex
local Reservation = {}
Reservation.__index = Reservation

---A cluster's size is not known. Its scheduler keeps pods waiting that do not fit.
local JOBS_ON_A_CLUSTER = 4

local NOTHING = { cpus = 0, memory = 0 }
local UNBOUNDED = { cpus = math.huge, memory = math.huge }
local ROUNDING = 1e-9

---A workspace keeps its memory while its grader runs, but is paused or mostly idle. A suite uses
---its graders one after another, however many it holds open.
---@param open table<sbx.Size, sbx.Role>
---@param assumed sbx.Size the size of a workspace or a grader where none is open yet
---@return sbx.Size
local function size_of_trial(open, assumed)
  local workspace, graders
  for size, role in pairs(open) do
    if role == "graders" then
      graders = graders or NOTHING
      graders = { cpus = math.max(graders.cpus, size.cpus), memory = graders.memory + size.memory }
    else
      workspace = workspace or NOTHING
      workspace = { cpus = workspace.cpus + size.cpus, memory = workspace.memory + size.memory }
    end
  end
  workspace, graders = workspace or assumed, graders or assumed
  return {
    cpus = math.max(workspace.cpus, graders.cpus),
    memory = workspace.memory + graders.memory,
  }
end

---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return integer by_cores
---@return integer by_memory
local function trials_that_fit(limits, machine)
  local trial = size_of_trial({}, limits --[[@as sbx.Size]])
  local by_cores = math.floor(machine.cpus / trial.cpus + ROUNDING)
  return math.max(by_cores, 1), math.max(math.floor(machine.memory / trial.memory), 1)
end

---@param at_once integer
---@param limits sbx.Limits
---@param machine sbx.core.EngineFacts
---@return string? warning if they do not fit
local function crowding(at_once, limits, machine)
  local by_cores, by_memory = trials_that_fit(limits, machine)
  local trial, wanted, had = size_of_trial({}, limits --[[@as sbx.Size]]), {}, {}
  if at_once > by_cores then
    table.insert(wanted, ("%.14g cores"):format(at_once * trial.cpus))
    table.insert(had, text.count(machine.cpus, "core"))
  end
  if at_once > by_memory then
    table.insert(wanted, units.show_size(1.0 * at_once * trial.memory))
    table.insert(had, units.show_size(machine.memory))
  end
  if #wanted == 0 then
    return nil
  end
  local warning = "Warning: %d trials at once may use %s, and the engine has %s, "
    .. "so the load may decide scores; -j %d fits."
  local fitting = math.min(by_cores, by_memory)
  return warning:format(at_once, table.concat(wanted, " and "), table.concat(had, " and "), fitting)
end

---@param machine sbx.core.EngineFacts
---@param jobs sbx.Job[]
---@param given? integer by -j, which is obeyed
---@return sbx.Capacity
function Capacity.new(machine, jobs, given)
  local self = { size = UNBOUNDED, reservations = {}, queue = {}, changed = core.condition() }
  if machine.cpus == 0 then
    self.at_once = given or JOBS_ON_A_CLUSTER
    return setmetatable(self, Capacity)
  end
  local most, least, largest = 1, math.huge, nil
  for _, job in ipairs(jobs) do
    local fitting = math.min(trials_that_fit(job.limits, machine))
    most = math.max(most, fitting)
    if fitting < least then
      least, largest = fitting, job.limits
    end
  end
  if given then
    self.at_once, self.warning =
      given, largest and crowding(math.min(given, #jobs), largest, machine)
  else
    self.at_once, self.size = most, { cpus = machine.cpus, memory = machine.memory }
  end
  return setmetatable(self, Capacity)
end

---If every other trial waits too, none would ever make room, so then any size will do.
---@param reservation sbx.Reservation
---@param wanted sbx.Size
---@return boolean
local function may_have(reservation, wanted)
  local capacity = reservation.capacity
  local cpus, memory, others_run = wanted.cpus, wanted.memory, false
  for other in pairs(capacity.reservations) do
    if other ~= reservation then
      cpus, memory = cpus + other.held.cpus, memory + other.held.memory
      others_run = others_run or not other.is_waiting
    end
  end
  local fits = cpus <= capacity.size.cpus + ROUNDING and memory <= capacity.size.memory
  return capacity.queue[1] == reservation and (fits or not others_run)
end

---Takes a place in the queue, for a `<close>` variable. Meanwhile it holds only what it has open,
---and if that is anything it goes before the trials that have yet to begin.
---@param reservation sbx.Reservation
---@return table
local function join_queue(reservation)
  local capacity = reservation.capacity
  local queue, position = capacity.queue, #capacity.queue + 1
  reservation.held, reservation.is_waiting = size_of_trial(reservation.open, NOTHING), true
  while next(reservation.open) and position > 1 and not next(queue[position - 1].open) do
    position = position - 1
  end
  table.insert(queue, position, reservation)
  capacity.changed:signal()
  return concurrent.defer(function()
    for index, waiting in ipairs(queue) do
      if waiting == reservation then
        table.remove(queue, index)
      end
    end
    reservation.is_waiting = false
    capacity.changed:signal()
  end)
end

---Returns once the reservation holds that much.
---@param reservation sbx.Reservation
---@param wanted sbx.Size
local function resize(reservation, wanted)
  local capacity, held = reservation.capacity, reservation.held
  if wanted.cpus > held.cpus or wanted.memory > held.memory then
    local _ <close> = join_queue(reservation)
    while not may_have(reservation, wanted) do
      if not capacity.has_waited then
        capacity.has_waited = true
        log.line "Some trials need more of the engine than others leave, and wait for their turn."
      end
      errors.must(capacity.changed:wait())
    end
  end
  reservation.held = wanted
  capacity.changed:signal()
end

---Waits until there is room for a trial with the job's limits. For a `<close>` variable.
---@param job sbx.Job
---@return sbx.Reservation
function Capacity:reserve(job)
  local reservation = setmetatable(
    { capacity = self, limits = job.limits, open = {}, held = NOTHING, mutex = concurrent.mutex() },
    Reservation
  )
  self.reservations[reservation] = true
  resize(reservation, size_of_trial({}, job.limits --[[@as sbx.Size]]))
  return reservation
end

---Waits until there is room for one more sandbox.
---@param role "workspace"|"graders"
---@param size sbx.Size its own table, which `remove` takes later
function Reservation:add(role, size)
  local _ <close> = self.mutex:hold()
  resize(
    self,
    size_of_trial(tables.merge(self.open, { [size] = role }), self.limits --[[@as sbx.Size]])
  )
  self.open[size] = role
end

---@param size sbx.Size of a sandbox that has closed
function Reservation:remove(size)
  self.open[size] = nil
  local left, held = size_of_trial(self.open, self.limits --[[@as sbx.Size]]), self.held
  self.held = { cpus = math.min(left.cpus, held.cpus), memory = math.min(left.memory, held.memory) }
  self.capacity.changed:signal()
end

function Reservation:__close()
  self.capacity.reservations[self] = nil
  self.capacity.changed:signal()
end

return Capacity
