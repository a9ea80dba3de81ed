-- Brings a run's results to this machine, and remembers where they went.
local Merger = require "sbx.remote.merger"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local logs = require "sbx.remote.logs"
local scoreboard = require "sbx.results.table"
local survey = require "sbx.remote.survey"

local pulls = {}

---@param id string
---@return string
local function note_path(id)
  return ("%s/remote/pulled/%s.json"):format(errors.must(core.cache_folder()), id)
end

---@param id string
---@return table? note its `folder`, and if the run was over, how many `pieces` the vault had
local function note_on(id)
  return (json.decode(fs.read(note_path(id)) or ""))
end

---@param run sbx.RemoteRun
---@return string? folder where it went, if it is over and the vault has nothing newer
function pulls.done(run)
  local note = note_on(run.id)
  local folder = json.get("string", note, "folder")
  local is_current = json.get("number", note, "pieces") == #run.packets + #run.logs
  return run.state ~= "running"
      and is_current
      and folder
      and Merger.holds(folder, run.id)
      and folder
    or nil
end

---@param id string
function pulls.forget(id)
  fs.remove(note_path(id))
end

---@param id string
---@return string
local function default_folder(id)
  local earlier = json.get("string", note_on(id), "folder")
  return earlier and Merger.holds(earlier, id) and earlier or "runs/" .. id
end

---@param vault sbx.Vault
---@param run sbx.RemoteRun
---@param merger sbx.Merger
---@return boolean whole whether every packet that is needed could be read
local function merge_packets(vault, run, merger)
  local wanted, damaged = {}, {}
  for _, piece in ipairs(run.packets) do
    wanted[#wanted + 1] = merger:wants(piece) and piece or nil
  end
  vault:read(wanted, function(piece, archive)
    damaged[piece] = merger:wants(piece) and merger:add(piece, archive) or nil
  end)

  local is_whole = true
  for _, piece in ipairs(wanted) do
    -- A running worker may be writing it.
    local is_running = (run.workers[piece.worker] or {}).state == "running"
    if merger:wants(piece) and not is_running then
      log.line("Warning: %s is left out: %s", piece.path, damaged[piece] or "it has gone")
      is_whole = false
    end
  end
  return is_whole
end

---@param vault sbx.Vault
---@param run sbx.RemoteRun
---@param merger sbx.Merger
local function merge_logs(vault, run, merger)
  local number, parts = nil, {}
  local function flush()
    if number then
      merger:keep_log(number, table.concat(parts))
    end
  end
  vault:read(run.logs, function(piece, printed)
    if piece.worker ~= number then
      flush()
      number, parts = piece.worker, {}
    end
    table.insert(parts, printed)
  end)
  flush()
end

---Pulls what is new, and prints the run's table.
---@param vault sbx.Vault
---@param run sbx.RemoteRun
---@param program string how sbx-lua was called
---@param folder? string
---@return boolean whole
function pulls.pull(vault, run, program, folder)
  local merger <close> = Merger.open(folder or default_folder(run.id), survey.manifest_of(run))
  local is_whole = merge_packets(vault, run, merger)
  merge_logs(vault, run, merger)
  local summary, record = merger:finish(run.state == "running")
  local pieces = is_whole and run.state ~= "running" and #run.packets + #run.logs or nil
  fs.write(note_path(run.id), json.encode { folder = fs.real_path(merger.path), pieces = pieces })
  scoreboard.print_ending({ path = merger.path, record = record, summary = summary }, program)
  return is_whole
end

---Follows a run that has been started, and pulls it when it is over.
---@param provider sbx.Provider
---@param vault sbx.Vault
---@param id string
---@param program string
---@param folder? string
---@return boolean succeeded
function pulls.sync(provider, vault, id, program, folder)
  local reading = { id = id, output = io.stderr, follow = true }
  local followed, run = xpcall(logs.print, errors.traced, provider, vault, reading)
  if not followed then
    log.line("The run goes on. `sbx-lua remote` has status, pull and cancel for %s.", id)
    error(run)
  end
  local is_whole = pulls.pull(vault, run, program, folder)
  if run.state ~= "success" then
    local ending = run.state == "stale" and "is stale" or "failed"
    log.line("sbx-lua: %s %s: %s", id, ending, run.remark)
    log.line("To go on remotely: sbx-lua remote resume %s", id)
  end
  return is_whole and run.state == "success"
end

return pulls
