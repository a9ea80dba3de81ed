-- A command that runs in a sandbox while the script talks to it.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local must = errors.must

local DEFAULT_WAIT = 600
local DEFAULT_MAX_LINE = 16 << 20

local SIGNALS =
  { HUP = 1, INT = 2, QUIT = 3, KILL = 9, USR1 = 10, USR2 = 12, TERM = 15, CONT = 18, STOP = 19 }

---@class sbx.WaitOptions
---@field timeout? number|string 10 minutes

---@class sbx.LineOptions: sbx.WaitOptions
---@field max_line? integer|string 16 MiB

---@class sbx.KillOptions
---@field daemons? boolean false spares the descendants that have left its process tree

---@class sbx.Process
---@field private handle sbx.core.Process
---@field private running table<sbx.Process, true> its sandbox's, which keeps it from the collector
---@field result? sbx.Result private to the runtime
local Process = { __name = "sbx.Process" }
Process.__index = Process

---Lets what is queued go out now, and not only at the script's next wait.
local function flush()
  core.sleep(0)
end

---@param handle sbx.core.Process
---@param running table<sbx.Process, true>
---@return sbx.Process
function Process.new(handle, running)
  local process = setmetatable({ handle = handle, running = running }, Process)
  running[process] = true
  flush()
  return process
end

---@param options? sbx.WaitOptions
---@param call string
---@return number
local function timeout_of(options, call)
  return validate.fields(options, { timeout = validate.duration }, call).timeout or DEFAULT_WAIT
end

---Queues bytes for its stdin. It waits only while 64 MiB of earlier input is unread.
---@param bytes string
---@param options? sbx.WaitOptions
---@return true?, string? message, string? code
function Process:write(bytes, options)
  validate.value(bytes, validate.string, "process:write: the input")
  local timeout = timeout_of(options, "process:write")
  return errors.returning(errors.of_content, function()
    must(self.handle:write(bytes, timeout))
    flush()
    return true
  end)
end

function Process:close_stdin()
  self.handle:close_stdin()
  flush()
end

---An iterator over stdout, without the newlines. It raises at a silence or a line past its limit.
---@param options? sbx.LineOptions
---@return fun(): string?
function Process:lines(options)
  local limits = validate.fields(
    options,
    { timeout = validate.duration, max_line = validate.size },
    "process:lines"
  )
  local max_line, timeout = limits.max_line or DEFAULT_MAX_LINE, limits.timeout or DEFAULT_WAIT
  return function()
    return must(self.handle:read_line(max_line, timeout)) or nil
  end
end

---The next line, nil at the end, or `nil, message, code` where `lines` would raise.
---@param options? sbx.LineOptions
---@return string?, string? message, string? code
function Process:read_line(options)
  return errors.returning(errors.of_content, self:lines(options))
end

---Closes its stdin and waits for it to end. The result holds the stdout that was not read.
---@param options? sbx.WaitOptions
---@return sbx.Result?, string? message, string? code
function Process:wait(options)
  local timeout = timeout_of(options, "process:wait")
  self:close_stdin()
  return errors.returning(errors.of_content, function()
    self.result = self.result or must(self.handle:wait(timeout))
    self.running[self] = nil
    return self.result
  end)
end

---Signals it and all that descend from it.
---@param signal? string|integer "KILL" by default
---@param options? sbx.KillOptions
function Process:kill(signal, options)
  local daemons = validate.fields(options, { daemons = validate.boolean }, "process:kill").daemons
  local number = SIGNALS[tostring(signal or "KILL"):gsub("^SIG", "")]
  local rule = validate.any_of("a signal's number, or a name such as TERM", validate.integer(1, 64))
  number = number or validate.value(signal, rule, "process:kill: the signal")
  self.handle:signal(number, daemons == false)
  flush()
end

---Kills it and its descendants, and waits for that unless the sandbox or the task is ending too.
function Process:close()
  self:kill()
  self.result = self.result or self.handle:wait(DEFAULT_WAIT)
  self.running[self] = nil
end

Process.__close = Process.close

return Process
