-- A data file as checked text, whatever its format, and the faults that name its lines.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

---@class sbx.DataFile
---@field path string
---@field fault_code? string what kind of fault was raised, if one was
---@field private input? sbx.core.Input
local File = {}
File.__index = File

File.MAX_DEPTH = 100
File.MAX_RECORD = 64 << 20

local LFS_POINTER = "version https://git-lfs.github.com/spec/"

---@param path string
---@return sbx.DataFile
function File.new(path)
  return setmetatable({ path = path }, File)
end

---@param bytes string
---@return boolean
function File.is_lfs_pointer(bytes)
  return bytes:sub(1, #LFS_POINTER) == LFS_POINTER
end

---Takes off the byte-order mark, or the several that one program after another has added.
---@param source string
---@return string
function File.without_marks(source)
  local start = 1
  while source:find("^\u{FEFF}", start) do
    start = start + 3
  end
  return start > 1 and source:sub(start) or source
end

function File:__close()
  local _ <close> = self.input
end

---@param line integer
---@param format string
---@return any never
function File:refuse(line, format, ...)
  self.fault_code = self.fault_code or "bad_data"
  return errors.usage("%s:%d: %s", self.path, line, format:format(...))
end

---@param line integer
---@param what string
---@param max_bytes integer
function File:refuse_size(line, what, max_bytes)
  self.fault_code = "too_large"
  self:refuse(line, "%s is over the limit of %s", what, units.show_size(max_bytes))
end

---@private
---@param path string
---@return sbx.core.Input
function File:open(path)
  local _ <close> = self.input
  local input, message, code = core.open_input(path)
  self.input, self.fault_code = input, code
  return input or errors.usage("%s", message)
end

---@private
---@param bytes string
---@param line integer on which they start
---@return string
function File:as_text(bytes, line)
  local _, bad = utf8.len(bytes)
  if bad then
    self:refuse(line + text.count_breaks(bytes, 1, bad), "not UTF-8; save the file as UTF-8")
  end
  return line == 1 and File.without_marks(bytes) or bytes
end

---@private
---@param bytes string|false|nil
---@param problem? string
---@param line integer
function File:check_read(bytes, problem, line)
  if problem then
    self:refuse(line, "%s", problem)
  elseif line == 1 and bytes and File.is_lfs_pointer(bytes) then
    self:refuse(1, "this is a Git LFS pointer, and not the data; `git lfs pull` fetches that")
  end
end

---All of it, unpacked.
---@param max_bytes integer
---@return string
function File:bytes(max_bytes)
  local bytes, problem = self:open(self.path):read_all(max_bytes)
  self:check_read(bytes, problem, 1)
  if bytes and #bytes > max_bytes then
    self:refuse_size(1, "the file", max_bytes)
  end
  return bytes or ""
end

---All of it, with LF for CRLF.
---@param max_bytes integer
---@return string
function File:text(max_bytes)
  local whole = self:as_text(self:bytes(max_bytes), 1)
  return whole:find("\r", 1, true) and whole:gsub("\r\n", "\n") or whole
end

---Each line with its ending, and its number.
---@param converted? string a file to read in this one's place
---@return fun(): string?, integer
function File:lines(converted)
  local input, number = self:open(converted or self.path), 0
  return function()
    number = number + 1
    local line, problem = input:read_line(File.MAX_RECORD)
    self:check_read(line, problem, number)
    if line and #line > File.MAX_RECORD then
      self:refuse_size(number, "the line", File.MAX_RECORD)
    end
    return line and self:as_text(line, number) or nil, number
  end
end

---The number that decimal digits stand for, unless Lua would have to give another.
---@param digits string
---@param line integer
---@return number
function File:number(digits, line)
  local number = tonumber(digits) --[[@as number]]
  local is_rounded = math.type(number) == "float" and not digits:find "[.eE]"
  if is_rounded or math.abs(number) == math.huge then
    self:refuse(
      line,
      "the number %s does not fit in 64 bits; put it in quotes",
      text.line(digits, 40)
    )
  end
  return number
end

return File
