-- The sbx-lua command: finds the script, runs it, and turns how it ended into an exit status.
-- Compiling the runtime takes longer than --help may, so most of it is required where it is used.
local commands = require "sbx.cli.commands"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local log = require "sbx.util.log"
local scripts = require "sbx.suite.script"
local text = require "sbx.util.text"

local cli = {}

local USAGE = [[
Usage: sbx-lua SUITE [flags]          run a shipped suite: %s
       sbx-lua SCRIPT.lua [flags]     run a script, as a suite if it returns one
       sbx-lua --resume DIR           go on with a run
%s
       sbx-lua SUITE|COMMAND --help   list its flags
       sbx-lua --version

Runs coding agents in sandboxes and scores their work.

Exit status: 0 the run finished, whatever the score; 1 a trial ended in an error, or a script
raised one; 2 bad usage or configuration; 130 interrupted.]]

local EXIT_FAILED, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130

---Where a suite meets one of these before its trials, the mend is in its set-up.
local SET_UP_FAULTS = { invalid = true, no_engine = true, unsupported = true }

---@return string
local function usage()
  local shipped = table.concat(text.sorted_keys(scripts.list(core.suite_folder)), ", ")
  return USAGE:format(shipped, commands.help())
end

---@param arguments string[]
---@return sbx.StoredRun
local function open_resumed(arguments)
  local path, count = require("sbx.cli.flags").peek(arguments, "--resume"), 0
  for _, argument in ipairs(arguments) do
    count = count + ((argument .. "="):find "^%-%-resume=" and 1 or 0)
  end
  if path == "" or count > 1 then
    errors.usage "--resume takes one run folder"
  end
  return require("sbx.run.stored").open(path --[[@as string]])
end

---Runs the suite that a run folder names.
---@param arguments string[]
---@param program string
---@return integer status
local function resume(arguments, program)
  local stored = open_resumed(arguments)
  local script = stored:find_suite "before --resume"
  if not script then
    local message = "cannot resume %s: there is no script %s; name the suite before --resume"
    errors.usage(message, stored.path, stored.record.suite.path or stored.record.suite.name)
  end
  ---@cast script string
  local suite = scripts.run_main(script, arguments, program)
  if not require("sbx.suite").is(suite) then
    errors.usage("cannot resume: %s no longer returns a suite", script)
  end
  local call = { program = program, script = script, name = script, arguments = arguments }
  return require("sbx.cli.run").resume(suite, call, stored)
end

---@param argv string[]
---@return integer status
local function dispatch(argv)
  local first = argv[1]
  if first == "--version" then
    print("sbx-lua " .. core.version)
    return 0
  elseif first == "--help" or first == "-h" then
    print(usage())
    return 0
  elseif first == nil then
    log.line(usage())
    return EXIT_USAGE
  end
  local command = commands.find(first)
  if command then
    return command(table.move(argv, 2, #argv, 1, {}), argv[0])
  end

  local suites = require "sbx.suite"
  local has_resume = require("sbx.cli.flags").peek(argv, "--resume")
  -- A resumed run goes back to the working folder that it began in.
  local program = has_resume and argv[0]:find "/" and fs.real_path(argv[0]) or argv[0]
  if has_resume and first:find "^%-" then
    return resume(table.move(argv, 1, #argv, 1, {}), program)
  end

  if first:find "^%-" then
    errors.usage("name a suite or a script before '%s' (--help shows how)", first)
  end
  local script, arguments = scripts.find(first), table.move(argv, 2, #argv, 1, {})
  if has_resume and not script:find "^/" then
    script = errors.must(core.real_path ".") .. "/" .. script
  end
  local returned = scripts.run_main(script, arguments, program)
  if suites.is(returned) then
    local call = { program = program, script = script, name = first, arguments = arguments }
    if has_resume and not returned.options.resume then
      return require("sbx.cli.run").resume(returned, call, open_resumed(arguments))
    end
    return require("sbx.cli.run").run(returned, call)
  elseif returned == nil and suites.declared_by["@" .. script] then
    log.line("Warning: %s makes a suite, which runs only if the script returns it.", script)
  end
  return 0
end

local NEEDS_NO_TRACEBACK = { syntax = true, remote = true }

---@param failure sbx.Error
---@return integer status
local function report(failure)
  local in_suite = next(require("sbx.suite").declared_by) ~= nil
  log.line("sbx-lua: %s", failure.message)
  if failure.code == "cancelled" then
    return EXIT_INTERRUPTED
  elseif failure.code == "usage" or in_suite and SET_UP_FAULTS[failure.code] then
    return EXIT_USAGE
  elseif failure.code == "lua_error" or not in_suite and not NEEDS_NO_TRACEBACK[failure.code] then
    log.line(failure.traceback)
  end
  return EXIT_FAILED
end

---@param argv string[] with the program's name at 0
---@return integer status
function cli.main(argv)
  local ran, status = xpcall(dispatch, errors.traced, argv)
  if not ran then
    status = report(status --[[@as sbx.Error]])
  end
  local clean, failure = xpcall(engine.close, errors.traced)
  if not clean then
    log.line("sbx-lua: %s", failure)
    return math.max(status, EXIT_FAILED)
  end
  return status
end

return cli
