-- A data file as checked text, whatever its format, and the faults that name its lines.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

---@class sbx.DataFile
---@field path string
---@field name string what faults call it
---@field fault_code? string what kind of fault was raised, if one was
---@field private input? sbx.core.Input
local File = {}
File.__index = File

File.MAX_DEPTH = 100
File.MAX_RECORD = 64 << 20

local LFS_POINTER = "version https://git-lfs.github.com/spec/"

---@param path string
---@param name? string
---@return sbx.DataFile
function File.new(path, name)
  return setmetatable({ path = path, name = name or path }, File)
end

function File:__close()
  local _ <close> = self.input
end

---@param line integer
---@param format string
---@return any never
function File:refuse(line, format, ...)
  self.fault_code = self.fault_code or "bad_data"
  return errors.usage("%s:%d: %s", self.name, line, format:format(...))
end

---@param line integer
---@param what string
---@param max_bytes integer
function File:refuse_size(line, what, max_bytes)
  self.fault_code = "too_large"
  self:refuse(line, "%s is over the limit of %s", what, units.show_size(max_bytes))
end

---@private
---@return sbx.core.Input
function File:open()
  local input, message, code = core.open_input(self.path)
  self.input, self.fault_code = input, code
  return input or errors.usage("%s", message)
end

---@private
---@param bytes string
---@param line integer on which they start
---@return string
function File:as_text(bytes, line)
  if line == 1 and bytes:sub(1, #LFS_POINTER) == LFS_POINTER then
    self:refuse(1, "this is a Git LFS pointer, and not the data; `git lfs pull` fetches that")
  end
  local _, bad = utf8.len(bytes)
  if bad then
    self:refuse(line + text.count_breaks(bytes, 1, bad), "not UTF-8; save the file as UTF-8")
  end
  -- Files that were joined end to end have a mark at the start of each.
  return bytes:sub(1, 3) == "\u{FEFF}" and bytes:sub(4) or bytes
end

---All of it, with LF for CRLF.
---@param max_bytes integer
---@return string
function File:text(max_bytes)
  local bytes, problem = self:open():read_all(max_bytes)
  if problem then
    self:refuse(1, "%s", problem)
  elseif bytes and #bytes > max_bytes then
    self:refuse_size(1, "the file", max_bytes)
  end
  local whole = self:as_text(bytes or "", 1)
  return whole:find("\r", 1, true) and whole:gsub("\r\n", "\n") or whole
end

---Each line with its ending, and its number.
---@return fun(): string?, integer
function File:lines()
  local input, number = self:open(), 0
  return function()
    number = number + 1
    local line, problem = input:read_line(File.MAX_RECORD)
    if problem then
      self:refuse(number, "%s", problem)
    elseif line and #line > File.MAX_RECORD then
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
    self:refuse(line, "the number %s does not fit in 64 bits; put it in quotes", text.line(digits, 40))
  end
  return number
end

return File
