-- Finding and reading data. Each part is loaded at first use, so that start-up pays for none.
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"
local File = require "sbx.data.file"

local data = {}

---@alias sbx.NextRecord fun(): table?, integer?

---@type table<string, fun(file: sbx.DataFile): any>
local VALUES = {
  json = function(file)
    return require("sbx.data.json").value(file)
  end,
  toml = function(file)
    return require("sbx.data.toml").value(file)
  end,
  yaml = function(file)
    return require("sbx.data.yaml").value(file)
  end,
}

---@type table<string, fun(file: sbx.DataFile): sbx.NextRecord>
local RECORDS = {
  csv = function(file)
    return require("sbx.data.csv").records(file)
  end,
  json = function(file)
    return require("sbx.data.json").array(file)
  end,
  jsonl = function(file)
    return require("sbx.data.json").lines(file)
  end,
  parquet = function(file)
    return require("sbx.data.parquet").records(file)
  end,
}

local OTHER_ENDINGS = { yml = "yaml", ndjson = "jsonl" }

---@param call string
---@param formats table<string, function>
---@param path any
---@param options any
---@return function? reader
---@return string? problem
local function reader_for(call, formats, path, options)
  validate.value(path, validate.name, call .. ": the path")
  local format = options
    and validate.fields(options, { format = validate.one_of(text.sorted_keys(formats)) }, call).format
  local ending = path:lower():gsub("%.gz$", ""):match "%.(%w+)$"
  local reader = formats[format or OTHER_ENDINGS[ending] or ending]
  if not reader then
    local endings = table.concat(text.sorted_keys(formats), ", .")
    return nil, ("%s: the file's name must end in one of .%s"):format(path, endings)
  end
  return reader
end

---The value in a JSON, TOML or YAML file.
---@param path string
---@param options? { format?: "json"|"toml"|"yaml" } by default, the name's ending
---@return any value nil if the file is missing or faulty
---@return string? message
---@return string? code
function data.read(path, options)
  local reader, problem = reader_for("sbx.data.read", VALUES, path, options)
  if not reader then
    return nil, problem, "bad_data"
  end
  local file <close> = File.new(path)
  local value, message = errors.returning(errors.of_usage, function()
    return reader(file)
  end)
  if message then
    return nil, message, file.fault_code
  end
  return value
end

---For `for record, line in`. A fault raises a usage error.
---@param path string
---@param options? { format?: "csv"|"json"|"jsonl"|"parquet" } by default, the name's ending
---@return sbx.NextRecord, nil, nil, sbx.DataFile
function data.records(path, options)
  local reader, problem = reader_for("sbx.data.records", RECORDS, path, options)
  local file = File.new(path)
  return (reader or errors.usage("%s", problem))(file), nil, nil, file
end

---A local path for data that may be elsewhere. A fault raises a usage error.
---@param spec string a path, a git URL[@REVISION] or hf:OWNER/NAME[@REVISION]
---@param options? sbx.SourceOptions
---@return sbx.Source
function data.source(spec, options)
  return require("sbx.data.source").open(spec, options)
end

return data
