-- Tries one block of a page, as docs/development.md describes.
local completions = require "suite.completions"
local pages = require "suite.pages"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local examples = {}

local MEND = "say above it how it is run; see 'Examples in the docs' in docs/development.md"

local lua, shell = {}, {}

examples.LANGUAGES = { lua = lua, sh = shell, bash = shell, shell = shell }

function lua.parse(code)
  assert(load(code, "=the example") or load(("return { %s }"):format(code)), "it is not valid Lua")
end

function lua.try(code, desk)
  assert(code:find 'require%(? ?"sbx"' and not code:find "sbx%.agent", "it is a fragment; " .. MEND)
  desk:write("example.lua", code)
  if code:find "sbx%.suite" or code:find "sbx%.derive" then
    desk:expect(0, { "check", "example.lua", "--attempts", "1", "--limit", "1" })
  else
    desk:expect(0, { "example.lua" })
  end
end

function shell.parse(code)
  local parsed = sbx.host.exec({ "bash", "-n" }, { stdin = code })
  assert(parsed.ok, parsed.stderr)
end

-- Has --help parse the flags. A reader's own script, or a run's, is played by a stand-in.
function shell.try(code, desk)
  shell.parse(code)
  desk:write("stand-in.lua", runs.quiz())
  for _, words in ipairs(pages.commands(code)) do
    local arguments = { words[1] == "--resume" and "stand-in.lua" or nil }
    for position, word in ipairs(words) do
      if word:find "%.lua$" and not sbx.fs.kind(desk.path .. "/" .. word) then
        word = sbx.fs.real_path(word) or "stand-in.lua"
      end
      arguments[#arguments + 1] = word ~= "--resume" and words[position - 1] ~= "--resume" and word
        or nil
    end
    table.insert(arguments, "--help")
    desk:expect(0, arguments)
  end
end

function shell.run(code, desk)
  local path = support.PROGRAM:match "(.*)/" .. ":" .. os.getenv "PATH"
  local options = { cwd = desk.path, env = { PATH = path } }
  local ran = sbx.host.exec({ "bash", "-e", "-o", "pipefail", "-c", code }, options)
  assert(ran.ok, ran.stdout .. ran.stderr)
end

function examples.try(block, desk)
  local language, advice = examples.LANGUAGES[block.language], block.advice or ""
  local action = advice == "" and language.try
    or advice == "run" and language.run
    or advice:find "^not run, since %S" and language.parse
    or completions[advice:match "^completed by (.*)"]
  assert(action, ("'%s' means nothing; %s"):format(advice, MEND))
  action(block.code, desk)
end

return examples
