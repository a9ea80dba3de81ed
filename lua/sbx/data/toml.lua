-- TOML, by toml++.
local File = require "sbx.data.file"
local core = require "sbx.core"
local json = require "sbx.util.json"

local toml = {}

local MAX_BYTES = 16 << 20
local MAX_DOTS = 500
local ARRAY = getmetatable(json.array())

---toml++ recurses for each part of a dotted key, and sets no limit. A key stands before an "=" or
---in a header, so the dots in those places are at least as many as its parts.
---@param file sbx.DataFile
---@param source string
local function check_keys(file, source)
  local number = 0
  for line in source:gmatch "[^\n]*" do
    number = number + 1
    local keys = #line > MAX_DOTS and (line:match "^%s*%[.*" or line:match "^.*=")
    if keys and select(2, keys:gsub("%.", "")) > MAX_DOTS then
      file:refuse(number, "nested too deeply: the line has over %d dots", MAX_DOTS)
    end
  end
end

---@param file sbx.DataFile
---@return table
function toml.value(file)
  local source = file:text(MAX_BYTES)
  check_keys(file, source)
  local value, problem, line = core.parse_toml(source, ARRAY, File.MAX_DEPTH)
  return value or file:refuse(line or 1, "not valid TOML (%s)", problem)
end

return toml
