-- Joins the user's terminal to a shell in a sandbox.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local sandbox = require "sbx.sandbox"

local must = errors.must

local terminal = {}

local FOR_EVER = math.huge

---Looking is cheap, and leaves SIGWINCH to whichever program has loaded the module.
local SECONDS_BETWEEN_LOOKS = 0.1

---A command leads a session, so the terminal that it opens becomes its own. Few images know a
---terminal's own name, such as xterm-kitty.
local SHELL = [[
exec <>"$1" >&0 2>&0
known() { ls /lib/terminfo/*/"$1" /usr/share/terminfo/*/"$1" /etc/terminfo/*/"$1" 2>/dev/null; }
[ "$(known "$TERM")" ] || TERM=xterm
command -v bash >/dev/null && exec bash -i
exec sh -i]]

---@return boolean
function terminal.is_present()
  return core.console_size() ~= nil
end

---@param tunnel sbx.core.Tunnel
---@return fun() follow passes the window's size on, if it has changed
local function window_follower(tunnel)
  local known_rows, known_columns
  return function()
    local rows, columns = core.console_size()
    if rows and columns and (rows ~= known_rows or columns ~= known_columns) then
      tunnel:resize(rows, columns)
      known_rows, known_columns = rows, columns
    end
  end
end

---@param console sbx.core.Console
---@param tunnel sbx.core.Tunnel
---@param follow_window fun()
local function carry_keys(console, tunnel, follow_window)
  while true do
    local keys = must(console:read(SECONDS_BETWEEN_LOOKS))
    if not keys then
      error(errors.new("cancelled", "caller", "the terminal has closed"))
    end
    follow_window()
    must(tunnel:write(keys --[[@as string]], FOR_EVER))
  end
end

---@param tunnel sbx.core.Tunnel
local function carry_output(tunnel)
  local output = must(tunnel:read(FOR_EVER))
  while output do
    io.stdout:write(output --[[@as string]])
    io.stdout:flush()
    output = must(tunnel:read(FOR_EVER))
  end
end

---Returns when the shell has ended. What it left in the background runs on, as an agent's would.
---@param box sbx.Sandbox
---@return sbx.Result
function terminal.attach(box)
  local tunnel <close>, path = sandbox.terminal(box)
  local follow_window, result = window_follower(tunnel), nil
  follow_window()
  local console <close> = must(core.raw_console())
  local env = { TERM = os.getenv "TERM" or "xterm" }
  local shell = box:spawn({ "sh", "-c", SHELL, "sh", path }, { env = env })
  concurrent.race {
    function()
      carry_keys(console, tunnel, follow_window)
    end,
    function()
      concurrent.together {
        function()
          carry_output(tunnel)
        end,
        function()
          result = must(shell:wait { timeout = "8760h" })
          tunnel:finish()
        end,
      }
    end,
  }
  return assert(result)
end

return terminal
