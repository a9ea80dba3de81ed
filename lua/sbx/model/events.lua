-- Server-sent events, from the lines of a response.
local errors = require "sbx.util.errors"

local events = {}

events.MAX_EVENT = 16 << 20
events.JSON_READING = { depth = 200, values = 2000000, surrogates = true }

local MAX_STREAM = 256 << 20

-- What a line costs to read and keep, so that a flood of empty ones is refused as quickly.
local LINE_COST = 64

---@param size integer
---@param limit integer
---@param what string
local function check_size(size, limit, what)
  if size > limit then
    error(errors.new("too_large", "model", ("%s is over %d MiB"):format(what, limit >> 20)))
  end
end

---@param line string
---@param is_first boolean
---@return string
local function cleaned(line, is_first)
  local from = is_first and line:match("^\u{FEFF}()") or 1
  return line:sub(from, line:sub(-1) == "\r" and -2 or -1)
end

---An iterator over each event's data, and its text as it was sent. A block of comments has "" for
---its data. A body with no events in it is given whole, as some servers never stream.
---@param next_line fun(): string|false
---@return fun(): string?, string?
function events.of(next_line)
  local streaming, ended, size = false, false, 0
  return function()
    local data, lines, start = {}, {}, size
    while not ended do
      local line = next_line()
      ended = not line
      line = cleaned(line or "", size == 0)
      -- Keep-alives may come ahead of a whole body too, and are no part of it.
      if size > 0 or ended or line:find "^[^:]" then
        size, lines[#lines + 1] = size + #line + LINE_COST, line
      end
      check_size(size - start, events.MAX_EVENT, "an event of the reply")
      check_size(size, MAX_STREAM, "the reply")
      data[#data + 1] = line:match("^data: ?(.*)")
      streaming = streaming or #data > 0
      if streaming and line == "" and #lines > 1 then
        return table.concat(data, "\n"), table.concat(lines, "\n") .. "\n"
      elseif ended and not streaming then
        local whole = table.concat(lines, "\n", 1, #lines - 1)
        return whole, whole
      end
    end
  end
end

return events
