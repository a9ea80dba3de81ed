-- What a detached run is: the record that its folder will have, and which worker has which trial.
local RunReader = require "sbx.results.reader"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@class sbx.Manifest
---@field format integer
---@field record table run.json, as far as it is known at the launch
---@field groups? table<string, string> by task
---@field workers integer
---@field setup sbx.WorkerSetup
---@field call sbx.BundledCall
---@field lent? sbx.PrebuiltImages
local Manifest = {}
Manifest.__index = Manifest

Manifest.FORMAT = 1
Manifest.MOST_WORKERS = 100000

---@class sbx.WorkerSetup
---@field base string its image's
---@field size sbx.WorkerSize
---@field engine string
---@field timeout number
---@field ttl number
---@field secrets string[] the names of the variables that it is given
---@field has_secret_url? boolean the endpoint's URL is among them

---@class sbx.PlannedTrial
---@field task string
---@field group? string
---@field model? string
---@field attempt integer
---@field worker integer

---@param setup any
---@return boolean
local function is_setup(setup)
  return (json.get("string", setup, "base") or ""):find "^[%w:.-]+$"
    and validate.number(0, 1024)(json.get("number", setup, "size", "cpus"))
    and validate.integer(0)(setup.size.memory)
    and validate.integer(0)(setup.size.disk)
    and validate.duration(setup.ttl)
    and validate.list(validate.name)(setup.secrets) ~= nil
end

---@param fields table
---@return sbx.Manifest
function Manifest.new(fields)
  fields.format = Manifest.FORMAT
  return setmetatable(fields, Manifest)
end

---@param saved string
---@return sbx.Manifest?
---@return string? problem
function Manifest.decode(saved)
  local fields, problem = json.decode(text.clean(saved))
  local format = json.get("number", fields, "format")
  if format and format > Manifest.FORMAT then
    return nil, "a newer sbx-lua launched it; use that"
  end
  local fault = problem
    or format ~= Manifest.FORMAT and "it names no known format"
    or RunReader.fault_in_record(fields.record)
    or not validate.integer(1, Manifest.MOST_WORKERS)(fields.workers) and "'workers' is no count"
    or not is_setup(fields.setup) and "'setup' lacks something"
  if fault then
    return nil, "its manifest is damaged: " .. fault
  end
  return (Manifest.new(fields))
end

---@return string
function Manifest:encode()
  local fields = {}
  for name, value in pairs(self) do
    fields[name] = value
  end
  return json.encode(fields, { pretty = true }) .. "\n"
end

---@return integer
function Manifest:count_trials()
  return #self.record.tasks * math.max(#self.record.models, 1) * self.record.attempts
end

---A task stays with one worker while there are enough tasks, so that its image is made once.
---@param index integer from 1, in the order that a run on one machine has
---@return sbx.PlannedTrial?
function Manifest:trial(index)
  local tasks, models, attempts = self.record.tasks, self.record.models, self.record.attempts
  local rows = math.max(#models, 1)
  local position, attempt = (index - 1) // (rows * attempts), (index - 1) % attempts
  local unit = self.workers <= #tasks and position or position * attempts + attempt
  local task = tasks[position + 1]
  return task
    and {
      task = task,
      group = json.get("string", self.groups, task),
      model = models[(index - 1) // attempts % rows + 1],
      attempt = attempt + 1,
      worker = unit % self.workers + 1,
    }
end

---@return fun(): integer?, sbx.PlannedTrial
function Manifest:trials()
  local index = 0
  return function()
    index = index + 1
    local trial = self:trial(index) --[[@as sbx.PlannedTrial]]
    return trial and index, trial
  end
end

return Manifest
