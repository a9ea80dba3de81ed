-- sbx-lua shell: a person does one task in the agent's place, and is graded as it would be.
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local person = require "sbx.agent.person"
local suite_use = require "sbx.cli.suite_use"
local text = require "sbx.util.text"

---Results leave the feedback out, so it is heard on its way from the suite.
---@param suite sbx.Suite
---@return fun(): string? feedback the last verdict's
local function overhear_feedback(suite)
  local run, verdict = suite.run, nil
  function suite.run(task, trial)
    verdict = run(task, trial)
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

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return boolean clean
local function work_by_hand(config, tasks, data)
  if #tasks > 1 then
    local mend = "name one with --task, such as --task '%s'; --list shows them all"
    errors.usage("a shell is for one task, and %d are chosen; " .. mend, #tasks, tasks[1].id)
  end
  log.drop_status()
  -- Another try would start the person again from nothing.
  config.trial_retries = 0
  local feedback = overhear_feedback(config.suite)
  local result ---@type sbx.TrialResult
  local folder = suite_use.play(person, config, tasks, data)
  folder:each_result(function(only)
    result = only
  end)

  local lines = { "", describe(result) }
  lines[#lines + 1] = result.outcome == "fail" and feedback() or nil
  lines[#lines + 1] = ("Results: %s/%s"):format(folder.path, result.folder)
  print(text.printable(table.concat(lines, "\n")))
  return result.outcome ~= "error"
end

return suite_use.command {
  name = "shell",
  description = "Shows one task's prompt, opens a terminal in the agent's sandbox, "
    .. "and grades your work when you leave. Where stdin is no terminal, it is run as a script.",
  flags = {
    ["--attempts"] = false,
    ["--jobs"] = false,
    ["--max-errors"] = false,
    ["--resume"] = false,
    ["--shard"] = false,
    ["--trial-retries"] = false,
  },
  run = work_by_hand,
}
