-- Runs a model's script once, in a sandbox of its own.
local sbx = require "sbx"

local script = {}

local SANDBOX = {
  user = "1000:1000",
  cwd = "/work",
  read_only = true,
  tmpfs = { ["/work"] = "16m", ["/tmp"] = "64m" },
}
local RUN = { "uv", "run", "--no-project", "--offline", "build.py" }
local RIGHT_SCRIPT = [[
# /// script
# requires-python = ">=3.11"
# ///
import json
print(json.dumps([]))
]]
local FEEDBACK_BYTES = 4000

---@param status string
---@param format string
---@return arena.Fault
local function fault(status, format, ...)
  return { status = status, feedback = format:format(...) }
end

local OUT_OF_MEMORY = fault("script_out_of_memory", "The script ran out of memory.")

---Causes come before their effects: a fork bomb also floods stderr and runs out of time.
---@param result sbx.Result
---@return arena.Fault?
local function fault_of(result)
  if result.pids_exhausted and not result.ok then
    return fault("script_process_limit", "The script started too many processes or threads.")
  elseif result.oom_killed then
    return OUT_OF_MEMORY
  elseif result.stdout_truncated then
    return fault("output_limit", "The script printed more than 8 MiB. Print each position once.")
  elseif result.stderr_truncated then
    return fault("output_limit", "The script wrote more than 256 KiB to stderr.")
  elseif result.timed_out then
    return fault("script_timeout", "The script did not finish in time.")
  elseif not result.ok then
    local ending = result.code and "exit status " .. result.code or "signal " .. result.signal
    local stderr = sbx.text.clip(result.stderr, FEEDBACK_BYTES)
    return fault("script_error", "The script ended with %s.\n\n%s", ending, stderr)
  end
end

---@param source string
---@param trial sbx.Trial
---@param timeout number
---@return string? stdout
---@return arena.Fault?
local function run(source, trial, timeout)
  local box <close> = trial:sandbox(SANDBOX)
  local written, problem = box:write("build.py", source)
  if not written then
    return nil, fault("script_error", "The script could not be saved: %s", problem)
  end

  local survived, result = pcall(box.exec, box, RUN, {
    timeout = timeout,
    max_output = { stdout = "8m", stderr = "256k" },
    on_overflow = "kill",
  })
  if not survived then
    -- Memory that no process owns, such as a tmpfs's, can take the whole sandbox down.
    local failure = result --[[@as sbx.Error]]
    return nil, failure.code == "out_of_memory" and OUT_OF_MEMORY or error(failure, 0)
  end
  local failed = fault_of(result)
  return not failed and result.stdout or nil, failed
end

---@type table<table, true> by a run's options
local checked = setmetatable({}, { __mode = "k" })

---Raises unless a right script can run, or an unfit image would look like a script that fails.
---@param trial sbx.Trial
function script.check_image(trial)
  if not checked[trial.options] then
    local _, failed = run(RIGHT_SCRIPT, trial, 60)
    if failed then
      local problem =
        "the image needs uv and Python 3.11 or later, and limits that let them run: %s"
      sbx.usage_error(problem, failed.feedback)
    end
    checked[trial.options] = true
  end
end

---@param source string
---@param trial sbx.Trial
---@return string? stdout
---@return arena.Fault?
function script.run(source, trial)
  script.check_image(trial)
  return run(source, trial, trial.options.script_timeout)
end

return script
