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
  local called = json.get("string", self.record, "command", "script") or path
  for _, script in ipairs { called, path, scripts.list(core.suite_folder)[suite.name] } do
    if script ~= "" and fs.kind(script) == "file" then
      self:announce_script("suite", script, how)
      return script
    end
  end
end

---@param suite sbx.Suite
---@return sbx.Given
function StoredRun:given(suite)
  local saved, given = json.get("table", self.record, "command", "given"), {}
  saved = saved or read_released(self.record, suite)
  for _, part in ipairs(Spec.PARTS) do
    given[part] = tables.merge(json.get("table", saved, part))
  end
  -- OPENAI_BASE_URL stands while it is set, since it may hold secrets that the record lacks.
  if not given.settings.base_url and (os.getenv "OPENAI_BASE_URL" or "") == "" then
    given.settings.base_url = json.get("string", self.record, "endpoint", "base_url")
  end
  return given
end

---The first flag that has to be given again, since its URL had a password or a query.
---@param needed sbx.Given
---@param anew sbx.Given
---@return string?
function StoredRun:missing_secret(needed, anew)
  for _, flag in ipairs(json.get("table", self.record, "command", "withheld") or {}) do
    for _, part in ipairs(Spec.PARTS) do
      for key in pairs(needed[part]) do
        if suites.flag_for(key) == flag and anew[part][key] == nil then
          return flag
        end
      end
    end
  end
end

return StoredRun
