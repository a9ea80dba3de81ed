-- --sync: follows a run that has been started, and pulls it when it is over.
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local logs = require "sbx.remote.logs"
local pulls = require "sbx.remote.pulls"

---@param provider sbx.Provider
---@param vault sbx.Vault
---@param id string
---@param program string
---@param folder? string
---@return boolean succeeded
return function(provider, vault, id, program, folder)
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
