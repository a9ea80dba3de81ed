-- What trials' sandboxes used, from the `resources` of their results.
local json = require "sbx.util.json"

local resources = {}

---@class sbx.Resources
---@field peak_memory? number bytes, in the sandbox that used the most
---@field cpu_seconds? number
---@field hit_memory_limit? boolean
---@field hit_pids_limit? boolean

---Adds a trial's workspace and graders to a total.
---@param total sbx.Resources
---@param result? sbx.TrialResult
---@return sbx.Resources total
function resources.add(total, result)
  for _, used in pairs(json.get("table", result, "resources") or {}) do
    local peak, cpu =
      json.get("number", used, "peak_memory"), json.get("number", used, "cpu_seconds")
    total.peak_memory = peak and math.max(total.peak_memory or 0, peak) or total.peak_memory
    total.cpu_seconds = cpu and (total.cpu_seconds or 0) + cpu or total.cpu_seconds
    for _, hit in ipairs { "hit_memory_limit", "hit_pids_limit" } do
      total[hit] = total[hit] or json.get("boolean", used, hit) or false
    end
  end
  return total
end

return resources
