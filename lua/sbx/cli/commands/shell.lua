-- sbx-lua shell: a person does one task in the agent's place, and is graded as it would be.
-- Given a run folder, it opens a state that the run kept.
local RunReader = require "sbx.results.reader"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local open_kept = require "sbx.cli.kept_shell"
local person = require "sbx.agent.person"
local run = require "sbx.run"
local scripts = require "sbx.suite.script"
local setups = require "sbx.run.setup"
local suite_command = require "sbx.cli.run"
local text = require "sbx.util.text"

---Results leave the feedback out, so it is heard on its way from the suite.
---@param suite sbx.Suite
---@return fun(): string? feedback the last verdict's
local function overhear_feedback(suite)
  local run_trial, verdict = suite.run, nil
  function suite.run(task, trial)
    verdict = run_trial(task, trial)
    return verdict
  end
  return function()
    return json.get("string", verdict, "feedback")
  end
end

---@param result sbx.TrialResult
---@return string
local function describe(result)
  local reason = json.get("string", result, "reason")
  local score = result.score ~= json.null and (", with a score of %.4g"):format(result.score) or ""
  return ("%s: %s%s%s"):format(
    result.task,
    result.outcome,
    score,
    reason and " (" .. reason .. ")" or ""
  )
end

---@param setup sbx.Setup
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return boolean clean
local function work_by_hand(setup, tasks, data)
  if #tasks > 1 then
    local mend = "name one with --task, such as --task '%s'; --list shows them all"
    errors.usage("a shell is for one task, and %d are chosen; " .. mend, #tasks, tasks[1].id)
  end
  log.drop_status()
  -- Another try would start the person again from nothing.
  local spec = setup.spec:with { trial_retries = 0 }
  local feedback = overhear_feedback(setup.suite)
  local result ---@type sbx.TrialResult
  local folder =
    RunReader.open(run.suite(setups.new(spec, setup.suite, person.agent), tasks, data, {}).path)
  folder:each_result(function(only)
    result = only
  end)

  local lines = { "", describe(result) }
  lines[#lines + 1] = result.outcome == "fail" and feedback() or nil
  lines[#lines + 1] = ("Results: %s/%s"):format(folder.path, result.folder)
  print(text.printable(table.concat(lines, "\n")))
  return result.outcome ~= "error"
end

local do_task = suite_command.of {
  name = "shell",
  description = "Shows one task's prompt, opens a terminal in the agent's sandbox, "
    .. "and grades your work when you leave. Where stdin is no terminal, it is run as a script. "
    .. "`shell RUN --task ID` opens a state that --keep-failed kept.",
  chooses_agent = true,
  changes = {
    attempts = false,
    jobs = false,
    max_errors = false,
    resume = false,
    shard = false,
    trial_retries = false,
  },
  run = work_by_hand,
}

---@type sbx.Command
return function(words, program)
  local name = words[1] or ""
  -- A shipped suite's name means that suite, even beside a run folder that is called the same.
  local is_run = name ~= "" and fs.kind(name .. "/run.json") == "file"
  if is_run and not scripts.list(core.suite_folder)[name] then
    return open_kept(words, program)
  end
  return do_task(words, program)
end
