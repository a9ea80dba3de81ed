-- sbx-lua regrade RUN: grades the saved submissions with today's suite, and calls no model
-- but its judge.
local Regrading = require "sbx.run.regrade"
local RunReader = require "sbx.results.reader"
local RunWriter = require "sbx.results.writer"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local named_script = require "sbx.run.named_script"
local scripts = require "sbx.suite.script"
local setup = require "sbx.cli.regrade_setup"
local validate = require "sbx.util.validate"

local COMMAND = {
  usage = "regrade RUN [flags]",
  description = "Grades a run's submissions again with today's suite, and keeps the old results.",
  most_words = 1,
  needs_word = "name one run folder, as in: sbx-lua regrade runs/NAME",
  { "--suite SCRIPT", "Where the suite is now, if it has moved." },
  { "--data SOURCE", "Where its data is now." },
  { "--judge-model NAME", "Another judge, for a suite that has one." },
  { "--base-url URL", "Where the judge is served now." },
  { "-j --jobs N", "Trials at once.", validate.integer(1) },
  { "--engine NAME", "As for a run." },
  { "--registry HOST/PATH", "As for a run." },
  { "--allow-unenforced", "As for a run." },
}

---@param run sbx.RunReader
---@param given? string
---@return string
local function find_script(run, given)
  local suite, shipped = run.record.suite, scripts.list(core.suite_folder)
  local path = given or json.get("string", suite, "path") or suite.name
  local script = fs.kind(path) == "file" and fs.real_path(path) or shipped[given or suite.name]
  if not script then
    errors.usage("cannot regrade %s: there is no script %s; name it with --suite", run.path, path)
  elseif not given then
    named_script.admit(run, "suite", script, "with --suite")
  end
  return script
end

---@param given table
---@return sbx.FlagSet
local function flags_anew(given)
  return {
    ["--data"] = given.data and { fs.real_path(given.data) or given.data },
    ["--judge-model"] = given.judge_model and { given.judge_model },
    ["--base-url"] = given.base_url and { given.base_url },
    ["--jobs"] = given.jobs and { tostring(given.jobs) },
    ["--engine"] = given.engine and { given.engine },
    ["--registry"] = given.registry and { given.registry },
    ["--allow-unenforced"] = given.allow_unenforced and { true },
  }
end

---@type sbx.Command
return function(arguments, program)
  local given = flags.parse_command(COMMAND, arguments)
  if not given then
    return 0
  end
  -- A first look, so that no lock is left in a folder that holds no run.
  RunReader.open(given[1])
  local path = errors.must(core.real_path(given[1]))
  local store, run = RunWriter.open(path), RunReader.open(path)
  local script, anew = find_script(run, given.suite), flags_anew(given)
  -- The recorded flags may name paths from there.
  core.enter_folder(json.get("string", run.record, "command", "folder") or ".")

  local config = setup.config(run, script, anew, program)
  engine.close()
  engine.configure(config.settings)
  return Regrading.new(config, run, store):carry_out() and 0 or 1
end
