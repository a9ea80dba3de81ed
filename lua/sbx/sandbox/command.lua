-- What box:exec and box:spawn are given, and what comes of it.
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local command = {}

---@class sbx.ExecOptions
---@field stdin? string
---@field env? table<string, string|number>
---@field cwd? string
---@field user? string|integer any but the sandbox's own needs `capabilities = "container"`
---@field timeout? number|string 10 minutes for exec; none for spawn
---@field max_output? integer|string|{ stdout?: integer|string, stderr?: integer|string } 1 MiB each
---@field merge_stderr? boolean into stdout, in order
---@field keep? "both"|"head"
---@field on_overflow? "drop"|"kill"

---@class sbx.Result
---@field ok boolean it exited with 0, and no limit stopped it
---@field code? integer nil if a signal ended it
---@field signal? integer
---@field timed_out boolean
---@field oom_killed boolean
---@field pids_exhausted boolean
---@field disk_full boolean
---@field seconds number
---@field stdout string
---@field stderr string
---@field stdout_bytes integer
---@field stderr_bytes integer
---@field stdout_truncated boolean
---@field stderr_truncated boolean

local DEFAULT_CAP = 1 << 20

local cap = validate.rule("a size of at most 1G", function(value)
  local bytes = validate.size(value)
  return bytes and bytes <= 1 << 30 and bytes
end)

local OPTIONS = {
  stdin = validate.string,
  env = validate.settings,
  cwd = validate.name,
  user = validate.any_of("a user's name or id", validate.name, validate.integer(0)),
  timeout = validate.duration,
  max_output = validate.any_of(
    "a size of at most 1G, or { stdout =, stderr = }",
    cap,
    validate.table
  ),
  merge_stderr = validate.boolean,
  keep = validate.one_of { "both", "head" },
  on_overflow = validate.one_of { "drop", "kill" },
}

---@param given string|string[]
---@param call string
---@return string[]
local function argv_of(given, call)
  if type(given) == "string" then
    return { "sh", "-c", validate.value(given, validate.text, call .. ": the command") }
  elseif type(given) ~= "table" or #given == 0 then
    errors.misuse("%s: the command must be a string, or a list that starts with a program", call)
  end
  local argv = {}
  for key in pairs(given) do
    local position = #argv + 1
    if type(key) == "string" then
      errors.misuse("%s: '%s' belongs in a second table, after the command", call, key)
    end
    local word = type(given[position]) == "number" and tostring(given[position]) or given[position]
    argv[position] = validate.value(word, validate.text, ("%s: argument %d"):format(call, position))
  end
  return argv
end

---The request as the core takes it.
---@param given string|string[]
---@param options? sbx.ExecOptions
---@param call string
---@return table
function command.request(given, options, call)
  local request = validate.fields(options, OPTIONS, call)
  local caps = request.max_output
  caps = type(caps) == "table"
      and validate.fields(caps, { stdout = cap, stderr = cap }, call .. ": max_output")
    or { stdout = caps, stderr = caps }
  request.argv = argv_of(given, call)
  request.user = request.user and tostring(request.user)
  request.max_stdout = caps.stdout or DEFAULT_CAP
  request.max_stderr = caps.stderr or DEFAULT_CAP
  request.keep_head = request.keep == "head"
  request.kill_on_overflow = request.on_overflow == "kill"
  return request
end

---How a command ended, in words for a person or a model.
---@param result sbx.Result
---@return string
function command.describe_ending(result)
  local ending = result.timed_out and ("timed out after %.0f seconds"):format(result.seconds)
    or result.signal and ("killed by signal %d"):format(result.signal)
    or ("exit status %d"):format(result.code)
  return ending
    .. (result.oom_killed and "; the memory limit was reached" or "")
    .. (result.pids_exhausted and "; the limit on processes was reached" or "")
    .. (result.disk_full and "; the disk limit was reached" or "")
end

return command
