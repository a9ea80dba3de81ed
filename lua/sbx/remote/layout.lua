-- Where things are in the vault. docs/remote.md describes it.
--
-- A vault may be object storage, so files are only ever written whole, listed, read and deleted.
-- Their names say enough that one listing shows how far every worker has come.
local layout = {}

layout.RUNS = "runs"

-- In a run's folder.
layout.MANIFEST = "manifest.json"
layout.BUNDLE = "bundle.tar"
layout.LAUNCH = "launch.json"
layout.CANCELLED = "cancelled"

-- In a worker's folder.
layout.BEAT = "beat"
layout.SUCCESS = "success"
layout.FAILED = "failed"

local LONGEST_SLUG = 24

---A piece of a worker's log, or one try of a trial.
---@class sbx.Piece
---@field name string
---@field life integer how many times the worker had been started
---@field trial? integer its place among the run's; this and the next two are a packet's
---@field outcome? string
---@field checksum? string
---@field path? string within the vault; this and the rest come from a listing
---@field size? integer
---@field worker? integer

---Object storage cannot refuse a name that is taken, so runs of one minute must differ by chance.
---@param suite string
---@param unique string
---@return string id which is fit to be a DNS label
function layout.new_id(suite, unique)
  local slug = suite:lower():gsub("%W+", "-"):sub(1, LONGEST_SLUG):gsub("%-$", "")
  return ("%s-%s-%s"):format(slug, os.date "%Y%m%d-%H%M", unique:sub(1, 8))
end

---@param name string
---@return boolean
function layout.is_id(name)
  return name:find "^[%l%d][%l%d-]*%-%d+%-%d+%-%x+$" ~= nil
end

---@param id string
---@param name? string
---@return string path within the vault
function layout.of_run(id, name)
  return table.concat({ layout.RUNS, id, name }, "/")
end

---@param number integer
---@return string path within the run's folder
function layout.of_worker(number)
  return "workers/" .. number
end

---@param life integer
---@param serial integer
---@return string
function layout.log_name(life, serial)
  return ("%04d-%07d.log"):format(life, serial)
end

---@param life integer
---@param serial integer
---@param trial integer
---@param outcome string
---@param checksum string
---@return string
function layout.packet_name(life, serial, trial, outcome, checksum)
  return ("%04d-%07d-%d-%s-%s.tar"):format(life, serial, trial, outcome, checksum)
end

---@param name string of a file in a worker's folder
---@return sbx.Piece?
function layout.piece(name)
  local life, trial, outcome, checksum = name:match "^(%d%d%d%d)%-%d+%-(%d+)%-(%l+)%-(%x+)%.tar$"
  life = life or name:match "^(%d%d%d%d)%-%d+%.log$"
  return life
    and {
      name = name,
      life = math.tointeger(life),
      trial = math.tointeger(trial),
      outcome = outcome,
      checksum = checksum,
    }
end

return layout
