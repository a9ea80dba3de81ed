-- What specs share: scratch folders, running sbx-lua, and programs in the background.
local sbx = require "sbx"

local support = {}

support.ROOT = assert(sbx.fs.real_path ".")
support.PROGRAM = assert(sbx.fs.real_path(os.getenv "SBX_TEST_PROGRAM" or "build/sbx-lua"))
support.PLAIN_BUILD = assert(sbx.fs.real_path(os.getenv "SBX_TEST_PLAIN_BUILD" or "build"))
-- Debian's own. The first on the PATH may be a version manager's wrapper, which is slow to start.
support.PYTHON = "/usr/bin/python3"
support.ENGINE = os.getenv "SBX_ENGINE" or "docker"
-- For a case that tries each engine. Docker is left to --full, which runs every spec on it.
support.ENGINES = support.ENGINE == "local" and { "local" } or { "docker", "local" }
support.BASE = { from = "debian:bookworm-20250520-slim" }
support.ALL_BYTES = ("."):rep(256):gsub("().", function(position)
  return string.char(position - 1)
end)

-- The developer's own settings must not reach the program under test.
local PERSONAL = {
  "ANTHROPIC_API_KEY",
  "DEEPSEEK_API_KEY",
  "GEMINI_API_KEY",
  "MISTRAL_API_KEY",
  "OPENAI_API_KEY",
  "OPENAI_BASE_URL",
  "OPENROUTER_API_KEY",
  "SBX_CPUS",
  "SBX_DISK",
  "SBX_MEMORY",
  "SBX_PIDS",
  "SBX_TIME",
}

-- A temporary folder with these files in it, for a <close> variable.
function support.folder(files)
  local folder = sbx.fs.temporary_folder()
  sbx.tree(files):save(folder.path)
  return folder
end

local adds_flags = true

-- For a spec file whose subject is the retrying of trials, or whose script takes no flags of a run.
function support.pass_arguments_as_typed()
  adds_flags = false
end

local function has_flag(arguments, name)
  for _, argument in ipairs(arguments) do
    if tostring(argument):match "^[^=]*" == name then
      return true
    end
  end
  return false
end

local NOT_A_SUITE =
  { ["patcheval/make-task"] = true, regrade = true, remote = true, report = true, shell = true }

-- The position of the suite, if these arguments begin a run. A plain script is given no --out.
local function suite_position(arguments)
  if arguments[1] == "remote" and arguments[2] == "run" then
    return 3
  elseif has_flag(arguments, "--out") and not NOT_A_SUITE[arguments[1]] then
    return arguments[1] == "check" and 2 or 1
  end
end

-- A trial that is tried again would hide a fault that comes and goes, so runs get
-- --trial-retries=0 unless they set it themselves. A resumed run has it from its record.
local function command_line(arguments)
  local argv = { support.PROGRAM, table.unpack(arguments) }
  local position = suite_position(arguments)
  local suite = position and arguments[position]
  local is_settled = has_flag(arguments, "--trial-retries") or has_flag(arguments, "--resume")
  if adds_flags and suite and not suite:find "^%-" and not is_settled then
    table.insert(argv, position + 2, "--trial-retries=0")
  end
  return argv
end

-- Runs sbx-lua to its end. The options are those of sbx.host.exec.
function support.sbx_lua(arguments, options)
  options = options or {}
  options.unset =
    table.move(PERSONAL, 1, #PERSONAL, #(options.unset or {}) + 1, options.unset or {})
  local result = sbx.host.exec(command_line(arguments), options)
  assert(
    not result.stderr:find "Sanitizer" and not result.stderr:find "runtime error",
    result.stderr
  )
  return result
end

-- Runs Lua source under sbx-lua, with `sbx` and `BASE` defined.
function support.script(source, options)
  local folder <close> = support.folder { ["script.lua"] = support.with_preamble(source) }
  return support.sbx_lua({ folder.path .. "/script.lua" }, options)
end

function support.with_preamble(source)
  return ('local sbx, BASE = require "sbx", { from = %q }; %s'):format(support.BASE.from, source)
end

-- The sbx.Error that `action` must raise.
function support.raised(action, ...)
  local ok, failure = pcall(action, ...)
  assert(not ok, "nothing was raised")
  return failure
end

function support.assert_contains(text, part)
  if not tostring(text):find(part, 1, true) then
    error(("expected %q in:\n%s"):format(part, tostring(text)), 2)
  end
end

function support.assert_lacks(text, part)
  if tostring(text):find(part, 1, true) then
    error(("did not expect %q in:\n%s"):format(part, tostring(text)), 2)
  end
end

-- Waits until `condition` gives a value. The limit only keeps a broken test from hanging.
function support.eventually(condition, seconds)
  local deadline = sbx.now() + (seconds or 60)
  while true do
    local value = condition()
    if value then
      return value
    end
    assert(sbx.now() < deadline, "it never came to pass")
    sbx.sleep(0.05)
  end
end

local Background = {}
Background.__index = Background

-- Starts a program, for a <close> variable that kills it. Its stderr joins its stdout.
function support.background(argv, options)
  if argv[1] == support.PROGRAM then
    argv = command_line { table.unpack(argv, 2) }
  end
  local function quote(word)
    return "'" .. tostring(word):gsub("'", "'\\''") .. "'"
  end
  local words =
    { "echo $$; cd", quote(options and options.cwd or "."), "&& exec env --default-signal" }
  for _, name in ipairs(PERSONAL) do
    words[#words + 1] = "-u " .. name
  end
  for name, value in pairs(options and options.env or {}) do
    words[#words + 1] = quote(name .. "=" .. value)
  end
  for _, word in ipairs(argv) do
    words[#words + 1] = quote(word)
  end
  local output = assert(io.popen(table.concat(words, " ") .. " 2>&1 </dev/null"))
  return setmetatable({ pid = output:read "l", output = output }, Background)
end

-- Reads lines until one matches, and returns its captures.
function Background:await(pattern)
  local seen = {}
  for line in self.output:lines() do
    if line:find(pattern) then
      return line:match(pattern)
    end
    seen[#seen + 1] = line
  end
  error(("it ended without printing %q:\n%s"):format(pattern, table.concat(seen, "\n")), 2)
end

function Background:signal(name)
  assert(sbx.host.exec({ "sh", "-c", 'kill -s "$0" "$1"', name, self.pid }).ok)
end

-- Returns the exit status or the signal, and the rest of the output.
function Background:wait()
  local rest = self.output:read "a"
  local _, _, status = self.output:close()
  self.output = nil
  return status, rest
end

function Background:__close()
  if self.output then
    self:signal "KILL"
    self.output:close()
  end
end

return support
