local Vault = require "sbx.remote.vault"
local launch = require "sbx.remote.launch"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local secrets = require "sbx.remote.secrets"
local survey = require "sbx.remote.survey"

---@param run sbx.RemoteRun
---@return integer[] numbers of the workers that have stopped short
---@return string[] marks the files that say so
local function unfinished(run)
  local numbers, marks = {}, { layout.of_run(run.id, layout.CANCELLED) }
  for number, worker in ipairs(run.workers) do
    if worker.state == "failed" or worker.state == "stale" then
      table.insert(numbers, number)
      for _, name in ipairs { layout.FAILED, layout.BEAT } do
        local mark = run.marks[layout.of_worker(number) .. "/" .. name]
        marks[#marks + 1] = mark and mark.path
      end
    end
  end
  return numbers, marks
end

---@type sbx.RemoteAction
return {
  most_ids = 1,
  needs_id = true,
  flags = {
    { "--sync", "Print the log as it comes, wait, and pull the results." },
    { "--keep", "Leave each worker until its time to live is up." },
  },
  run = function(given, program)
    local provider = platforms.open(given)
    local vault <close> = Vault.open(provider)
    local run = survey.one(provider, vault, given[1])
    local manifest, numbers, marks = survey.manifest_of(run), unfinished(run)
    if #numbers == 0 then
      log.line("No worker of %s has failed or gone stale.", run.id)
    else
      local order = { manifest = manifest, numbers = numbers, keep = given.keep == true }
      order.secrets = secrets.gather_again(manifest)
      order.image = launch.provision(provider, manifest.setup)
      vault:remove(marks)
      if not launch.start(provider, vault, order) then
        return false
      end
    end
    return not given.sync or pulls.sync(provider, vault, run.id, program)
  end,
}
