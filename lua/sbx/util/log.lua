-- Everything that goes to stderr: lines, and below them on a terminal one line of live status.
local core = require "sbx.core"
local text = require "sbx.util.text"

local log = {}

local ERASE_LINE = "\r\27[K"

local status, shows_status = "", true

---Leaves the terminal to a person, from now on.
function log.drop_status()
  shows_status = false
end

---The terminal's width, or nil where a status line would be noise.
---@return integer?
function log.terminal_width()
  return shows_status and os.getenv("TERM") ~= "dumb" and core.terminal_width() or nil
end

---Prints a line. Control characters in it are shown, not obeyed.
---@param format string
function log.line(format, ...)
  local line = select("#", ...) > 0 and format:format(...) or format
  io.stderr:write((status ~= "" and ERASE_LINE or "") .. text.printable(line) .. "\n" .. status)
end

---@param line string "" takes the status line away
function log.status(line)
  local width = log.terminal_width()
  if width then
    status = text.line(line, math.max(width - 1, 1))
    io.stderr:write(ERASE_LINE .. status)
  end
end

return log
