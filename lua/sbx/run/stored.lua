-- A run folder that is taken up again, to be resumed or regraded.
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local Spec = require "sbx.run.spec"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local log = require "sbx.util.log"
local read_released = require "sbx.run.released"
local record = require "sbx.results.record"
local scripts = require "sbx.suite.script"
local suites = require "sbx.suite"
local tables = require "sbx.util.tables"

---@class sbx.StoredRun
---@field path string
---@field record table run.json
---@field reader sbx.RunReader
---@field writer sbx.RunWriter
---@field private called_from? string
local StoredRun = {}
StoredRun.__index = StoredRun

---Locks the folder, and moves to the run's working folder if that is still there.
---@param path string
---@return sbx.StoredRun
function StoredRun.open(path)
  -- A first look, so that no lock is left in a folder that holds no run.
  RunReader.open(path)
  path = errors.must(core.real_path(path))
  local writer, reader = RunWriter.open(path), RunReader.open(path)
  local stored = { path = path, record = reader.record, reader = reader, writer = writer }
  stored.called_from = fs.real_path "."
  core.enter_folder(json.get("string", reader.record, "command", "folder") or ".")
  return setmetatable(stored, StoredRun)
end

---The file or folder that the user means by a path, from where they gave it.
---@param path? string
---@return string?
function StoredRun:locate(path)
  if type(path) == "string" and path ~= "" then
    return (fs.real_path(path:find "^/" and path or ("%s/%s"):format(self.called_from, path)))
  end
end

---Says which file is about to run only because run.json names it. No run puts one in its own
---folder, so one that lies there is refused.
---@param role "suite"|"agent"
---@param script string
---@param how string how the user would name it
function StoredRun:announce_script(role, script, how)
  local path = fs.real_path(script) or script
  if path:sub(1, #self.path + 1) == self.path .. "/" then
    errors.usage("the %s %s is inside the run folder; if you trust it, name it %s", role, path, how)
  end
  log.line("Using the %s %s", role, path)
end

---@param how string how the user would name it
---@return string? script
function StoredRun:find_suite(how)
  local suite = self.record.suite
  local path = json.get("string", suite, "path") or suite.name
  -- As it was called, it is found only from the run's own working folder.
  local is_there = fs.real_path "." == json.get("string", self.record, "command", "folder")
  local called = is_there and json.get("string", self.record, "command", "script") or path
  for _, script in ipairs { called, path, scripts.list(core.suite_folder)[suite.name] } do
    if script ~= "" and fs.kind(script) == "file" then
      self:announce_script("suite", script, how)
      return script
    end
  end
end

---Whether OPENAI_BASE_URL gives the endpoint. It may hold secrets that the record lacks.
---@param recorded table
---@return boolean
local function endpoint_is_ambient(recorded)
  local function host_of(url)
    return (url or ""):gsub("//[^/]*@", "//"):match "//([^/?%s]+)"
  end
  local ambient = host_of(os.getenv "OPENAI_BASE_URL")
  local is_same = ambient == host_of(json.get("string", recorded, "endpoint", "base_url"))
  return ambient ~= nil and (recorded.command ~= nil or is_same)
end

---@param suite sbx.Suite as it is today
---@return sbx.Given
function StoredRun:given(suite)
  local recorded, given = self.record, {}
  local saved = json.get("table", recorded, "command", "given") or read_released(recorded, suite)
  for _, part in ipairs(Spec.PARTS) do
    given[part] = tables.merge(json.get("table", saved, part))
  end
  -- An option keeps its value though its default has changed. One that is still the default comes
  -- back by itself, with any secret that the record lacks.
  for name, value in pairs(recorded.suite.options) do
    local option = suite.options[name]
    if
      option
      and given.suite[name] == nil
      and json.encode(value) ~= json.encode(record.without_secrets(option.default))
    then
      given.suite[name] = value
    elseif not option and (name == "data" or name == "seed") then
      given.settings[name] = value
    end
  end
  if not given.settings.base_url and not endpoint_is_ambient(recorded) then
    given.settings.base_url = json.get("string", recorded, "endpoint", "base_url")
  end
  return given
end

---@param given sbx.Given
---@param flag string
---@return boolean
local function has_flag(given, flag)
  for key in pairs(tables.merge(given.settings, given.suite, given.agent)) do
    if suites.flag_for(key) == flag then
      return true
    end
  end
  return false
end

---The first flag that has to be given again, since its URL had a password or a query.
---@param needed sbx.Given
---@param anew sbx.Given
---@return string?
function StoredRun:missing_secret(needed, anew)
  for _, flag in ipairs(json.get("table", self.record, "command", "withheld") or {}) do
    if has_flag(needed, flag) and not has_flag(anew, flag) then
      return flag
    end
  end
end

return StoredRun
