local Vault = require "sbx.remote.vault"
local errors = require "sbx.util.errors"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local survey = require "sbx.remote.survey"
local text = require "sbx.util.text"

local LIVE = "%s is still running; cancel it first"

---@param runs sbx.RemoteRun[]
---@param title string
---@return boolean
local function is_confirmed(runs, title)
  for _, run in ipairs(runs) do
    local folder = pulls.done(run)
    log.line("%s: %s, %s", run.id, run.state, folder and "pulled into " .. folder or "NOT PULLED")
  end
  local question = "Delete %s from the vault on %s, for good? [y/N] "
  io.stderr:write(text.printable(question:format(text.count(#runs, "run"), title)))
  local answer = (io.stdin:read "l" or ""):lower():match "^%s*(.-)%s*$"
  return answer == "y" or answer == "yes"
end

---@param runs sbx.RemoteRun[]
---@param is_strict boolean whether a live one stops all
---@return sbx.RemoteRun[] over
---@return string[] ids theirs
local function without_live(runs, is_strict)
  local over, ids = {}, {}
  for _, run in ipairs(runs) do
    if run.state ~= "running" then
      over[#over + 1], ids[#ids + 1] = run, run.id
    elseif is_strict then
      errors.usage(LIVE, run.id)
    else
      log.line("sbx-lua: " .. LIVE, run.id)
    end
  end
  return over, ids
end

---@type sbx.RemoteAction
return {
  most_ids = math.huge,
  flags = { { "--all", "Every run that is over." }, { "--force", "Do not ask first." } },
  run = function(given)
    if (given.all == true) == (given[1] ~= nil) then
      errors.usage "give either --all or the ids of runs"
    end
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    local found = survey.take(provider, vault, given)
    local runs, ids = without_live(found, not given.all)
    if #runs == 0 then
      log.line "Nothing to delete."
    elseif not given.force then
      if not is_confirmed(runs, provider.title) then
        log.line "Nothing was deleted. --force deletes without asking."
        return false
      end
      -- Someone may have resumed one while the question stood.
      without_live(survey.take(provider, vault, ids), true)
    end
    for _, id in ipairs(ids) do
      provider:stop(id)
      vault:remove { layout.of_run(id) }
      pulls.forget(id)
      print("Deleted " .. id)
    end
    return #runs == #found
  end,
}
