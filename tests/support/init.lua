-- What specs share: scratch folders, running sbx-lua, and programs in the background.
local sbx = require "sbx"

local support = {}

support.ROOT = assert(sbx.fs.real_path ".")
support.PROGRAM = assert(sbx.fs.real_path(os.getenv "SBX_TEST_PROGRAM" or "build/sbx-lua"))
support.PLAIN_BUILD = assert(sbx.fs.real_path(os.getenv "SBX_TEST_PLAIN_BUILD" or "build"))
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

-- Runs sbx-lua to its end. The options are those of sbx.host.exec.
function support.sbx_lua(arguments, options)
  options = options or {}
  options.unset =
    table.move(PERSONAL, 1, #PERSONAL, #(options.unset or {}) + 1, options.unset or {})
  local result = sbx.host.exec({ support.PROGRAM, table.unpack(arguments) }, options)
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
