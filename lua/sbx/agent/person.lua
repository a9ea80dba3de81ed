-- The agent of `sbx-lua shell`: whoever is at the terminal, or else what comes on stdin.
local commands = require "sbx.sandbox.command"
local concurrent = require "sbx.util.concurrent"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local terminal = require "sbx.agent.terminal"
local text = require "sbx.util.text"

local person = {}

local BASH_OR_SH = "exec 2>&1; command -v bash >/dev/null && exec bash; exec sh"
local OUTPUT_SHOWN = 1 << 20

---@param turn sbx.Turn
---@param advice string for a person at a terminal
local function show_prompt(turn, advice)
  local title = turn.number == 1 and "The task" or ("Repair %d"):format(turn.number - 1)
  io.stdout:write(("\n%s:\n\n%s\n\n"):format(title, text.printable(turn.prompt)))
  io.stdout:flush()
  if terminal.is_present() then
    log.line(advice)
  end
end

---@return string
local function read_stdin()
  local input = io.stdin:read "a"
  -- A Ctrl-C ends the read too, and is heard here.
  concurrent.sleep(0)
  return input or ""
end

---@param box sbx.Sandbox
---@param timeout number
---@return sbx.Result
local function run_stdin(box, timeout)
  local script = text.clean(read_stdin())
  local result =
    box:exec(BASH_OR_SH, { stdin = script, timeout = timeout, max_output = OUTPUT_SHOWN })
  io.stdout:write(text.printable(text.clip(result.stdout, OUTPUT_SHOWN, result.stdout_bytes)))
  io.stdout:flush()
  return result
end

---Returns when the person leaves the shell.
---@param box sbx.Sandbox
---@param timeout number for a script on stdin
function person.use_shell(box, timeout)
  local result = terminal.is_present() and terminal.attach(box) or run_stdin(box, timeout)
  -- The shell's own stderr goes elsewhere, so this is from before it began.
  if not result.ok and result.stderr ~= "" then
    local message = "no shell starts in the sandbox: " .. text.line(result.stderr, 300)
    error(errors.new("no_shell", "caller", message))
  elseif result.signal or result.timed_out then
    log.line("The shell ended: %s.", commands.describe_ending(result))
  end
end

---@type sbx.Agent
person.agent = {
  name = "person",

  work = function(turn, box)
    show_prompt(turn, "This is the agent's sandbox. Leave by exit or Ctrl-D to have it graded.")
    person.use_shell(box, turn:remaining())
  end,

  reply = function(turn)
    show_prompt(turn, "This task has no workspace. Type a reply, and then Ctrl-D on a new line.")
    return read_stdin()
  end,
}

return person
