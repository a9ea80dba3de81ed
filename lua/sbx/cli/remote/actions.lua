-- The actions of `sbx-lua remote`, each with its flags.
local Vault = require "sbx.remote.vault"
local errors = require "sbx.util.errors"
local image = require "sbx.remote.image"
local launch = require "sbx.remote.launch"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local logs = require "sbx.remote.logs"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local secrets = require "sbx.remote.secrets"
local survey = require "sbx.remote.survey"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---@type table<string, sbx.RemoteAction>
local actions = { run = require "sbx.cli.remote.run", status = require "sbx.cli.remote.status" }

actions.logs = {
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

actions.pull = {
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

actions.cancel = {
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

actions.resume = {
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

actions.clobber = {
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

actions.provision = {
  flags = { { "--force", "Build it even if it is there." }, table.unpack(image.SIZE_FLAGS) },
  run = function(given)
    local provider, size = platforms.open(given), image.size(given, platforms.choose(given))
    local described = image.describe(provider, image.base(), size)
    local was_built = provider:provision(described, given.force == true)
    print(("%s %s on %s."):format(was_built and "Built" or "Found", described.name, provider.title))
    return true
  end,
}

actions.deprovision = {
  flags = image.SIZE_FLAGS,
  run = function(given)
    local provider, size = platforms.open(given), image.size(given, platforms.choose(given))
    local described = image.describe(provider, image.base(), size)
    local said = provider:deprovision(described) and "Removed %s from %s."
      or "There is no %s on %s."
    print(said:format(described.name, provider.title))
    return true
  end,
}

return actions
