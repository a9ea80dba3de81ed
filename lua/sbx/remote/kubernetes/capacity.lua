-- How many workers to run at once. Too many would leave no room for their own sandboxes.
local errors = require "sbx.util.errors"
local kubectl = require "sbx.remote.kubernetes.kubectl"

local capacity = {}

---What others use of a cluster cannot be told, so more takes the user's word.
capacity.MOST = 4

---The most that a trial of a shipped suite has. All their memory is reserved, but little CPU.
local SANDBOXES, SANDBOX_OVERHEAD = 3, 64 << 20

local POWERS = { [""] = 0, m = -1, k = 1, K = 1, M = 2, G = 3, T = 4, P = 5, E = 6 }

---@param quantity string as the API server prints it
---@return number?
local function bytes_of(quantity)
  local digits, prefix, binary = quantity:match "^(%d+)(%a?)(i?)$"
  local power = POWERS[prefix]
  return power and tonumber(digits) * (binary == "i" and 1024 or 1000) ^ power or tonumber(quantity)
end

---@param kind string
---@param fields table<any, string>
---@return table<any, string>[] rows none if the user may not list them
local function visible(kind, fields)
  return errors.returning(errors.of_outside, function()
    return kubectl.rows({ kind }, fields)
  end) or {}
end

---@param launch sbx.WorkerGroup
---@return integer
function capacity.for_workers(launch)
  local sandboxes = launch.jobs * SANDBOXES * (launch.limits.memory + SANDBOX_OVERHEAD)
  local memory, nodes = math.huge, 0
  for _, node in ipairs(visible("nodes", { memory = ".status.allocatable.memory" })) do
    nodes = nodes + (bytes_of(node.memory) or 0)
    memory = nodes
  end
  local hard = ".spec.hard."
  local bounds = { hard .. "memory", hard .. "requests\\.memory", hard .. "limits\\.memory" }
  for _, quota in ipairs(visible("resourcequotas", bounds)) do
    for _, bound in ipairs(quota) do
      memory = math.min(memory, bytes_of(bound) or memory)
    end
  end
  local fitting = math.min(memory / (launch.image.size.memory + sandboxes), capacity.MOST)
  return math.max(math.floor(fitting), 1)
end

return capacity
