-- JSON files: one value, an array of records, or a record on each line.
local File = require "sbx.data.file"
local core = require "sbx.core"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local json_files = {}

local MAX_BYTES = 512 << 20

---cJSON holds numbers as doubles, so those from 2^53 up are read again from the text.
---@param file sbx.DataFile
---@param source string
---@param first_line integer
---@return fun(): number
local function large_numbers(file, source, first_line)
  local from, line = 1, first_line
  return function()
    while true do
      local start = assert(core.find_json_number(source, from))
      local digits = source:match("^[%d.eE+-]+", start)
      line = line + text.count_breaks(source, from, start)
      from = start + #digits
      if math.abs(tonumber(digits) + 0.0) >= 2 ^ 53 then
        return file:number(digits, line)
      end
    end
  end
end

---@param file sbx.DataFile
---@param source string
---@param first_line integer
---@param last_line? integer
---@return any
local function decode(file, source, first_line, last_line)
  local reading =
    { depth = File.MAX_DEPTH, on_large_number = large_numbers(file, source, first_line) }
  local value, problem, line = json.parse(reading, source)
  if problem then
    file:refuse(math.min(first_line + line - 1, last_line or math.maxinteger), "%s", problem)
  end
  return value
end

---@param file sbx.DataFile
---@param value any
---@param line integer
---@return table record
---@return integer line
local function as_record(file, value, line)
  if type(value) ~= "table" or getmetatable(value) then
    file:refuse(line, "a record must be a JSON object")
  end
  return value, line
end

---@param file sbx.DataFile
---@return any
function json_files.value(file)
  return decode(file, file:text(MAX_BYTES), 1)
end

---@param file sbx.DataFile
---@return sbx.NextRecord
function json_files.array(file)
  local source = file:text(MAX_BYTES)
  local start = source:find "%S" or 1
  if source:sub(start, start) ~= "[" then
    file:refuse(
      1 + text.count_breaks(source, 1, start),
      "not an array; for a record on each line, use .jsonl"
    )
  end
  local records, commas = decode(file, source, 1), assert(core.split_json(source, start))
  local position, counted, line = 0, 1, 1
  return function()
    position = position + 1
    if position <= #records then
      local at = assert(source:find("%S", commas[position] + 1))
      line, counted = line + text.count_breaks(source, counted, at), at
      return as_record(file, records[position], line)
    end
  end
end

---@param file sbx.DataFile
---@param converted? string a file to read in its place
---@return sbx.NextRecord
function json_files.lines(file, converted)
  local next_line = file:lines(converted)
  return function()
    for line, number in next_line do
      -- Files that were joined end to end have a mark at the start of each.
      local source = File.without_marks(line)
      if source:find "%S" then
        return as_record(file, decode(file, source, number, number), number)
      end
    end
  end
end

return json_files
