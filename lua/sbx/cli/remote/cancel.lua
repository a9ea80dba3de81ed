local Vault = require "sbx.remote.vault"
local layout = require "sbx.remote.layout"
local platforms = require "sbx.cli.remote.platforms"
local survey = require "sbx.remote.survey"

---@type sbx.RemoteAction
return {
  most_ids = math.huge,
  needs_id = true,
  flags = {},
  run = function(given)
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    for _, run in ipairs(survey.take(provider, vault, given)) do
      local is_running = run.state == "running"
      if is_running then
        -- A worker that the platform does not list yet sees this, and stops by itself.
        vault:write(layout.of_run(run.id, layout.CANCELLED), "")
      end
      provider:stop(run.id)
      local said = is_running and "Cancelled %s; its finished trials can be pulled."
        or "%s was over already, and has no worker now."
      print(said:format(run.id))
    end
    return true
  end,
}
