-- Starts some or all of a run's workers, and says which of them did not start.
local concurrent = require "sbx.util.concurrent"
local image = require "sbx.remote.image"
local json = require "sbx.util.json"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local text = require "sbx.util.text"
local worker = require "sbx.remote.worker"

local launch = {}

local CAUSES_SHOWN = 5

---@param numbers integer[] ascending
---@return string such as "workers 1-3, 7"
function launch.name_workers(numbers)
  local ranges, first = {}, nil
  for position, number in ipairs(numbers) do
    first = first or number
    if numbers[position + 1] ~= number + 1 then
      table.insert(ranges, first == number and tostring(number) or first .. "-" .. number)
      first = nil
    end
  end
  return (#numbers == 1 and "worker " or "workers ") .. text.line(table.concat(ranges, ", "), 200)
end

---@param provider sbx.Provider
---@param setup sbx.WorkerSetup
---@return sbx.WorkerImage
function launch.provision(provider, setup)
  local described = image.describe(provider, setup.base, setup.size)
  provider:provision(described, false)
  return described
end

---@param failures table<integer, string>
local function print_failures(failures)
  local causes, numbers_of = {}, {}
  for _, number in ipairs(text.sorted_keys(failures)) do
    local cause = failures[number]
    causes[#causes + 1] = not numbers_of[cause] and cause or nil
    numbers_of[cause] = numbers_of[cause] or {}
    table.insert(numbers_of[cause], number)
  end
  for position = 1, math.min(#causes, CAUSES_SHOWN) do
    local cause = causes[position]
    log.line("sbx-lua: %s did not start: %s", launch.name_workers(numbers_of[cause]), cause)
  end
  if #causes > CAUSES_SHOWN then
    log.line "Others did not start either; `remote status ID` says why."
  end
end

---@class sbx.Launch
---@field manifest sbx.Manifest
---@field image sbx.WorkerImage
---@field numbers integer[]
---@field secrets table<string, string>
---@field keep boolean

---@param provider sbx.Provider
---@param vault sbx.Vault
---@param order sbx.Launch
---@return boolean all_started
function launch.start(provider, vault, order)
  local id = order.manifest.record.id
  local mark = layout.of_run(id, layout.LAUNCH)
  local crew = {
    run = id,
    numbers = order.numbers,
    command = worker.command(id),
    image = order.image,
    secrets = order.secrets,
    ttl = order.manifest.setup.ttl,
    keep = order.keep,
    jobs = order.manifest.record.jobs,
    limits = order.manifest.record.limits,
  }
  vault:write(mark, "{}")
  local by_text, failed = {}, 0
  -- Until this is written the launch counts as under way, so Ctrl-C must not prevent it.
  local _ <close> = concurrent.defer(function()
    concurrent.shielded(function()
      vault:write(mark, json.encode { failures = by_text })
    end)
  end)
  local failures = provider:start(crew)
  print_failures(failures)
  for number, cause in pairs(failures) do
    by_text[tostring(number)], failed = text.line(cause, 300), failed + 1
  end
  local started = text.count(#order.numbers - failed, "worker")
  log.line("Started %s on %s.", started, provider.title)
  if failed > 0 then
    log.line("To start the rest, give the same platform's flags to: sbx-lua remote resume %s", id)
  end
  return failed == 0
end

return launch
