-- sbx-lua shell RUN: opens a copy of a state that the run kept.
local KeptStates = require "sbx.sandbox.kept"
local RunReader = require "sbx.results.reader"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local log = require "sbx.util.log"
local person = require "sbx.agent.person"
local sandbox = require "sbx.sandbox"
local settings = require "sbx.run.settings"
local tables = require "sbx.util.tables"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local COMMAND = {
  usage = "shell RUN --task ID [flags]",
  description = "Opens a terminal in a copy of a trial's last state, which --keep-failed kept. "
    .. "Where stdin is no terminal, it is run as a script.",
  most_words = 1,
  { "--task GLOB", "The task, if several have a kept state." },
  { "--model NAME", "The model, likewise." },
  { "--attempt N", "The attempt. Default: the first that has a kept state.", validate.integer(1) },
  settings.BY_KEY.allow_unenforced,
}

local SCRIPT_TIMEOUT = 24 * 3600

---@param result sbx.TrialResult
---@param given table
---@return boolean
local function is_chosen(result, given)
  local task = given.task
  return (not task or task == result.task or core.match_glob(task, result.task))
    and (not given.model or given.model == result.model)
    and (not given.attempt or given.attempt == result.attempt)
end

---@param run sbx.RunReader
---@param given table
---@return sbx.TrialResult
local function choose(run, given)
  local chosen, kept = 0, {}
  run:each_result(function(result, stands)
    if stands and is_chosen(result, given) then
      chosen = chosen + 1
      if result.kept then
        table.insert(kept, result)
      end
    end
  end)
  if chosen == 0 then
    errors.usage("%s has no such trial; `report` lists them", run.path)
  elseif not kept[1] then
    local mend = "--keep-failed keeps those of trials that do not pass, and --keep-all every one"
    errors.usage("no state was kept of %s; %s", text.count(chosen, "such trial"), mend)
  end
  local first = kept[1]
  for _, result in ipairs(kept) do
    for _, field in ipairs { "task", "model" } do
      if result[field] ~= first[field] then
        local message = "several %ss have a kept state; name one, such as --%s '%s'"
        errors.usage(message, field, field, text.line(tostring(first[field]), 200))
      end
    end
    if result.attempt < first.attempt then
      first = result
    end
  end
  return first
end

return flags.command(COMMAND, function(given)
  local result = choose(RunReader.open(given[1]), given)
  local name = text.line(("%s, attempt %s"):format(result.task, result.attempt), 200)
  local description = KeptStates.find(result.kept)
    or errors.usage("the state of %s is on another machine, or `clean` has removed it", name)
  engine.configure { engine = description.engine, allow_unenforced = given.allow_unenforced }
  local snapshot <close>, options = KeptStates.open(result.kept)
  local box <close> = sandbox.open(tables.merge(options, { image = snapshot }))
  log.line("This is a copy of the last state of %s. Nothing that you change is kept.", name)
  person.use_shell(box, SCRIPT_TIMEOUT)
  return 0
end)
