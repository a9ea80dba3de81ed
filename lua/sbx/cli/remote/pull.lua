local Vault = require "sbx.remote.vault"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local survey = require "sbx.remote.survey"

---@type sbx.RemoteAction
return {
  most_ids = math.huge,
  flags = {
    { "--all", "Every run in the vault, also those that are going on or have been pulled." },
    { "--out DIR", "The folder, for one ID. Default: where it went before, or runs/ID." },
  },
  run = function(given, program)
    if given.out and #given ~= 1 then
      errors.usage "--out takes one run; name it"
    elseif given.all and given[1] then
      errors.usage "give either --all or the ids of runs"
    end
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    local tried, all_whole = 0, true
    for _, run in ipairs(survey.take(provider, vault, given)) do
      if given[1] or given.all or run.state ~= "running" and not pulls.done(run) then
        log.line("Pulling %s (%s).", run.id, run.state)
        -- One run's damage must not keep the others back.
        local is_whole, refusal = errors.returning(function(failure)
          return #given ~= 1 and errors.of_usage(failure)
        end, function()
          return pulls.pull(vault, run, program, given.out)
        end)
        if refusal then
          log.line("sbx-lua: %s", refusal)
        end
        tried, all_whole = tried + 1, all_whole and is_whole == true
      end
    end
    if tried == 0 then
      log.line("No run on %s is over and has anything new.", provider.title)
    end
    return all_whole
  end,
}
