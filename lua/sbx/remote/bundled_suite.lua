-- Loads a suite from an unpacked bundle, and makes sure that it is the run that was launched.
local bundle = require "sbx.remote.bundle"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local plan = require "sbx.run.plan"
local scripts = require "sbx.suite.script"
local suite_command = require "sbx.cli.suite"

---@param manifest sbx.Manifest
---@param loaded sbx.Task[]
---@return sbx.Task[]
local function chosen_tasks(manifest, loaded)
  local by_id, tasks = {}, {}
  for _, task in ipairs(loaded) do
    by_id[task.id] = task
  end
  for position, id in ipairs(manifest.record.tasks) do
    tasks[position] = by_id[id] or errors.usage("it has no task '%s' there", id)
  end
  return tasks
end

---A suite's own hash is trusted over its tasks' content, as it is on resuming.
---@param manifest sbx.Manifest
---@param loaded sbx.Task[]
---@param data sbx.DataFacts
---@param root string the mirror's
local function check_tasks(manifest, loaded, data, root)
  local call = manifest.call
  local is_same = plan.fingerprint(chosen_tasks(manifest, loaded), root) == call.tasks_hash
  if call.has_excerpt and not is_same then
    errors.usage "the suite's excerpt does not give the same tasks as its whole data"
  elseif not call.has_excerpt and data.hash ~= plan.fingerprint(loaded) then
    is_same = json.encode(data.hash) == json.encode(manifest.record.data.hash)
  end
  if not is_same then
    errors.usage "its tasks there differ from those at the launch"
  end
end

---@param home string where the bundle is
---@param manifest sbx.Manifest
---@param play sbx.Play is given the run's tasks
---@return integer status
return function(home, manifest, play)
  local call, root, arguments = manifest.call, home .. "/" .. bundle.MIRROR, {}
  local function mirrored(path)
    return path:find "^/" and root .. path or path
  end
  for position, word in ipairs(call.flags) do
    local flag, value = word:match "^(.-=)(.*)"
    arguments[position] = call.paths[word] and flag .. mirrored(value) or word
  end
  core.suite_folder = mirrored(call.shipped) .. "/suites"
  core.agent_folder = mirrored(call.shipped) .. "/agents"
  plan.data_is_excerpt = call.has_excerpt
  errors.must(core.enter_folder(mirrored(call.folder)))

  local script, program = mirrored(call.script), home .. "/" .. bundle.PROGRAM
  return suite_command.run(scripts.run_main(script, arguments, program), {
    program = program,
    script = script,
    name = manifest.record.suite.name,
    arguments = arguments,
    models = call.models,
    run = function(config, loaded, data)
      check_tasks(manifest, loaded, data, root)
      config.limits = manifest.record.limits
      return play(config, chosen_tasks(manifest, loaded), data)
    end,
  })
end
