local Vault = require "sbx.remote.vault"
local errors = require "sbx.util.errors"
local logs = require "sbx.remote.logs"
local platforms = require "sbx.cli.remote.platforms"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@type sbx.RemoteAction
return {
  most_ids = 1,
  needs_id = true,
  flags = {
    { "--worker N", "Only that worker's.", validate.integer(1) },
    { "-f --follow", "Go on printing until it is over." },
  },
  run = function(given)
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    local reading = { id = given[1], output = io.stdout, worker = given.worker }
    reading.follow = given.follow
    local run = logs.print(provider, vault, reading)
    if given.worker and not run.workers[given.worker] then
      errors.usage("%s has only %s", run.id, text.count(#run.workers, "worker"))
    end
    return true
  end,
}
