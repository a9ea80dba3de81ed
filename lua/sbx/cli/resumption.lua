-- --resume: gives a run's command again, in the folder where it was first given.
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local core = require "sbx.core"
local differences = require "sbx.run.differences"
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local named_script = require "sbx.run.named_script"
local record = require "sbx.results.record"
local recorded_flags = require "sbx.cli.recorded_flags"
local scripts = require "sbx.suite.script"
local suites = require "sbx.suite"
local text = require "sbx.util.text"

---@class sbx.Resumption
---@field private store sbx.RunWriter
---@field private folder sbx.RunReader
---@field private anew sbx.FlagSet what was given beside --resume
---@field private called_from? string
local Resumption = {}
Resumption.__index = Resumption

local HASH_SHOWN = 16

---The built-in flags that may differ from the record. Any other is taken to change results.
local FREE = {
  ["--allow-unenforced"] = true,
  ["--api-key-env"] = true,
  ["--base-url"] = true,
  ["--engine"] = true,
  ["--ephemeral"] = true,
  ["--header"] = true,
  ["--help"] = true,
  ["--jobs"] = true,
  ["--list"] = true,
  ["--max-errors"] = true,
  ["--provider"] = true,
  ["--registry"] = true,
  ["--retries"] = true,
  ["--show-config"] = true,
  ["--stall-timeout"] = true,
  ["--trial-retries"] = true,
  -- These and the limits have other sources too, so what they come to is compared later.
  ["--api"] = true,
  ["--base-image"] = true,
}
for _, name in ipairs(limits.NAMES) do
  FREE["--" .. name] = true
end

---Takes the run folder, and moves to the run's working folder if that is still there.
---@param arguments string[]
---@return sbx.Resumption
function Resumption.open(arguments)
  local anew = flag_set.of(arguments)
  local path = anew["--resume"][1]
  if path == true or path == "" or #anew["--resume"] > 1 then
    errors.usage "--resume takes one run folder"
  end
  ---@cast path string
  -- A first look, so that no lock is left in a folder that holds no run.
  RunReader.open(path)
  path, anew["--resume"] = errors.must(core.real_path(path)), nil
  local store, folder = RunWriter.open(path), RunReader.open(path)
  local resumption = { store = store, folder = folder, anew = anew, called_from = fs.real_path "." }
  core.enter_folder(json.get("string", folder.record, "command", "folder") or ".")
  return setmetatable(resumption, Resumption)
end

---@param shipped table<string, string> scripts by name
---@return string script
---@return string name
function Resumption:find_script(shipped)
  local run = self.folder.record
  local path = json.get("string", run.suite, "path") or run.suite.name
  for _, script in ipairs { json.get("string", run, "command", "script") or path, path } do
    if script ~= "" and fs.kind(script) == "file" then
      named_script.admit(self.folder, "suite", script, "before --resume")
      return script, script
    end
  end
  if not shipped[run.suite.name] then
    local message = "cannot resume %s: there is no script %s; name the suite before --resume"
    errors.usage(message, self.folder.path, path)
  end
  named_script.admit(self.folder, "suite", shipped[run.suite.name], "before --resume")
  return shipped[run.suite.name], run.suite.name
end

---The file or folder that a flag given anew names, as seen from where it was given.
---@private
---@param name string
---@return string?
function Resumption:path_in(name)
  local path = json.get("string", self.anew, name, 1)
  if path and (name ~= "--agent" or path:find "%.lua$") then
    return fs.real_path(path:find "^/" and path or ("%s/%s"):format(self.called_from, path))
  end
end

---@private
---@param suite sbx.Suite
---@param script string
function Resumption:check_suite(suite, script)
  local path, was = self.folder.path, self.folder.record.suite
  if suite.name ~= was.name then
    differences.refuse(path, { differences.change("the suite", was.name, suite.name) })
  end
  local old, new = was.hash:sub(1, HASH_SHOWN), scripts.hash(script, path):sub(1, HASH_SHOWN)
  if not scripts.score_alike(script, old, new) then
    local what = ("the suite has changed (%s, or the folder of that name): its hash"):format(script)
    differences.refuse(path, { differences.change(what, old, new) })
  end
end

---@private
---@param own table<string, true> the suite's flags
function Resumption:check_folder_and_secrets(own)
  local path = self.folder.path
  if self.anew["--out"] and not own["--out"] then
    if self:path_in "--out" ~= path then
      errors.usage("a resumed run stays in its folder; leave out --out")
    end
    self.anew["--out"] = nil
  end
  for _, name in ipairs(json.get("table", self.folder.record, "command", "withheld") or {}) do
    if not self.anew[name] then
      local why = "its URL's password and query were not recorded"
      errors.usage("cannot resume %s: give %s again, since %s", path, name, why)
    end
  end
end

---@param values? (string|true)[]
---@return string
local function show(values)
  if not values then
    return "not given"
  end
  return values[1] == true and "given" or table.concat(record.without_secrets(values), " ")
end

---Whether a flag comes to the same in other words, such as 2m for 120.
---@param name string
---@param recorded sbx.FlagSet
---@param anew sbx.FlagSet
---@param parse fun(arguments: string[]): table, table
---@return boolean
local function means_the_same(name, recorded, anew, parse)
  local function meaning(values)
    local set = flag_set.merge(recorded, { ["--agent"] = anew["--agent"], [name] = values })
    local given, options = parse(flag_set.words(set))
    for option, value in pairs(options) do
      if suites.flag_for(option) == name then
        return json.encode(value)
      end
    end
    local value = given[name:sub(3):gsub("-", "_")]
    return value ~= nil and json.encode(value)
  end
  local new = meaning(anew[name])
  return new and new == meaning(recorded[name])
end

---The recorded flags, with those given anew. Raises if the suite or a flag would change results.
---@param suite sbx.Suite
---@param script string
---@param parse fun(arguments: string[]): table, table
---@return string[] arguments
function Resumption:replay(suite, script, parse)
  self:check_suite(suite, script)
  local own = {}
  for name in pairs(suite.options) do
    own[suites.flag_for(name)] = true
  end
  self:check_folder_and_secrets(own)

  local recorded, anew, found = recorded_flags.of(self.folder.record, suite), self.anew, {}
  for _, agent in ipairs(not anew["--agent"] and recorded["--agent"] or {}) do
    if tostring(agent):find "%.lua$" then
      named_script.admit(self.folder, "agent", tostring(agent), "with --agent")
    end
  end
  for _, name in ipairs(text.sorted_keys(anew)) do
    local was = recorded[name]
    local free = FREE[name] and not own[name]
    -- Data and agents may move, since their hashes are compared later.
    local moved = (name == "--data" or name == "--agent") and was and self:path_in(name)
    if moved then
      anew[name] = moved == fs.real_path(tostring(was[1])) and was or { moved }
    elseif not free and not flag_set.same(was, record.without_secrets(anew[name])) then
      local same = name ~= "--agent" and means_the_same(name, recorded, anew, parse)
      found[#found + 1] = not same and differences.change(name, show(was), show(anew[name])) or nil
    end
  end
  differences.refuse(self.folder.path, found)
  return flag_set.words(flag_set.merge(recorded, anew))
end

---Points the configuration at the run. A limit that nothing sets today is the recorded one.
---@param config sbx.RunConfig
function Resumption:restore(config)
  local run = self.folder.record
  for name, origin in pairs(config.limit_origins) do
    local recorded = json.get("number", run.limits, name)
    if recorded and (origin == "default" or origin == "suite") then
      config.limits[name], config.limit_origins[name] = recorded, run.limit_origins[name]
    end
  end
  config.resumed = { store = self.store, folder = self.folder }
end

return Resumption
