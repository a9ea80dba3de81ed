-- Prints what a run's workers have printed, once or as it comes.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local survey = require "sbx.remote.survey"
local text = require "sbx.util.text"

local logs = {}

local SECONDS_BETWEEN_LOOKS = 2

---@class sbx.LogReading
---@field id string
---@field output file*
---@field worker? integer only that one's
---@field follow? boolean until the run is over

---@param provider sbx.Provider
---@param vault sbx.Vault
---@param reading sbx.LogReading
---@return sbx.RemoteRun run as it was last seen
function logs.print(provider, vault, reading)
  local shown = {} ---@type table<string, integer> bytes by path; a piece may be seen half written
  while true do
    local began = core.now()
    local run, fresh = survey.one(provider, vault, reading.id), {}
    for _, piece in ipairs(run.logs) do
      local is_wanted = piece.worker == (reading.worker or piece.worker)
      fresh[#fresh + 1] = is_wanted and piece.size > (shown[piece.path] or 0) and piece or nil
    end
    local is_labelled = #run.workers > 1 and not reading.worker
    vault:read(fresh, function(piece, printed)
      local label = is_labelled and ("[%d] "):format(piece.worker) or ""
      for line in text.printable(printed:sub((shown[piece.path] or 0) + 1)):gmatch "[^\n]+" do
        reading.output:write(label, line, "\n")
      end
      shown[piece.path] = #printed
    end)
    reading.output:flush()
    if not reading.follow or (run.workers[reading.worker] or run).state ~= "running" then
      return run
    end
    -- A large run takes long to list, and the vault has its workers to serve.
    concurrent.sleep(math.max(SECONDS_BETWEEN_LOOKS, 2 * (core.now() - began)))
  end
end

return logs
