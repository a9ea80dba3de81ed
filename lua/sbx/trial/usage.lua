-- What one of a trial's sandboxes has used, as its guest last told.
local core = require "sbx.core"

---@class sbx.Consumption
---@field peak_memory? integer bytes, where the kernel counts them
---@field cpu_seconds number
---@field hit_memory_limit boolean
---@field hit_pids_limit boolean

---@class sbx.Reading: sbx.Consumption
---@field starved? boolean the engine's own disk is full

---A grader's services count as graders.
---@alias sbx.Role "workspace"|"services"|"graders"

---@class sbx.UsageMonitor
---@field starved? boolean at any reading
---@field loss? string why the sandbox died, unless that was at its memory limit
---@field package role sbx.Role
---@field package used sbx.Consumption
---@field private memory_limit integer
---@field private read_at number
local UsageMonitor = {}
UsageMonitor.__index = UsageMonitor

UsageMonitor.ROLES = { "workspace", "services", "graders" }

local SECONDS_FRESH = 1

---@return sbx.Consumption
local function nothing()
  return { cpu_seconds = 0, hit_memory_limit = false, hit_pids_limit = false }
end

---@param role sbx.Role
---@param memory_limit integer
---@return sbx.UsageMonitor
function UsageMonitor.new(role, memory_limit)
  local monitor =
    { role = role, memory_limit = memory_limit, used = nothing(), read_at = core.now() }
  return setmetatable(monitor, UsageMonitor)
end

---Never raises: a sandbox that cannot answer keeps its last reading.
---@param handle sbx.core.Sandbox
function UsageMonitor:read(handle)
  local used, message, code = handle:measure()
  self.used, self.read_at = used or self.used, core.now()
  self.starved = self.starved or used and used.starved
  if code == "out_of_memory" then
    self.used.peak_memory, self.used.hit_memory_limit = self.memory_limit, true
  elseif code == "sandbox_lost" then
    self.loss = message
  end
end

---A sandbox that dies takes its counters with it, so they are read along the way too.
---@param handle sbx.core.Sandbox
function UsageMonitor:read_if_stale(handle)
  if core.now() - self.read_at > SECONDS_FRESH then
    self:read(handle)
  end
end

---@param monitors sbx.UsageMonitor[]
---@return table<sbx.Role, sbx.Consumption>? totals nil for a trial that had no sandbox
function UsageMonitor.totals(monitors)
  local totals = {}
  for _, monitor in ipairs(monitors) do
    local total, used = totals[monitor.role] or nothing(), monitor.used
    totals[monitor.role] = total
    if used.peak_memory then
      total.peak_memory = math.max(total.peak_memory or 0, used.peak_memory)
    end
    total.cpu_seconds = math.floor((total.cpu_seconds + used.cpu_seconds) * 1000 + 0.5) / 1000
    total.hit_memory_limit = total.hit_memory_limit or used.hit_memory_limit
    total.hit_pids_limit = total.hit_pids_limit or used.hit_pids_limit
  end
  return next(totals) and totals
end

return UsageMonitor
