-- What the docs' fragments lack. Each function runs a block's code at its page's desk.
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local contains = support.assert_contains

local completions = {}

local FROM = ("FROM %s\n"):format(support.BASE.from)

function completions.suite_options(code, desk)
  local listing = [[,
    tasks = function(options) return { { id = options.level .. options.max_size + 1 } } end,]]
  desk:write("options.lua", runs.quiz(code .. listing))
  contains(desk:expect(0, { "options.lua", "--max-size", "4", "--list" }).stdout, "easy5")
end

function completions.config_file(code, desk)
  desk:write("sbx.config.lua", code)
  local shown = desk:expect(0, { "aider-polyglot", "--show-config" }).stdout
  assert(shown:find "pids +512 +sbx.config.lua", shown)
  assert(os.remove(desk.path .. "/sbx.config.lua"))
end

function completions.models_file(code, desk)
  desk:write("sbx.config.lua", code)
  contains(desk:expect(0, { "mc-arena", "--show-config" }).stdout, "pids")
  assert(os.remove(desk.path .. "/sbx.config.lua"))
end

function completions.talking_agent(code, desk)
  local call = model.calls("write", '{"path": "/tmp/answer", "content": "hello\\n"}')
  local endpoint <close> = model.serve { call, model.says "Done." }
  desk:write("writer.lua", code)
  desk:write("chore.lua", runs.chore())
  contains(desk:expect(0, endpoint:flags { "chore.lua", "--agent=writer.lua" }).stderr, "] pass")
end

function completions.judged_suite(code, desk)
  local endpoint <close> = model.serve { model.says "Rain on the roof.", model.says "YES" }
  desk:write("haiku.lua", code)
  local flags = endpoint:flags { "haiku.lua", "--judge-model", model.NAME }
  contains(desk:expect(0, flags).stderr, "] pass")
end

function completions.recipe_files(code, desk)
  desk:write("Dockerfile", FROM .. "ARG V\nCOPY requirements.txt src /v$V/\n")
  desk:write("requirements.txt", "")
  desk:write("src/main.py", "")
  desk:write("recipes.lua", support.with_preamble(code))
  desk:expect(0, { "recipes.lua" })
end

function completions.installed_agent(code, desk)
  local endpoint <close> = model.serve { model.says "Hi." }
  local program = [[#!/bin/sh\necho 1.2.0; [ "$1" != --yes ] || echo hello >/tmp/answer]]
  local install =
    "RUN mkdir -p /opt/mine/bin && cd /opt/mine/bin && printf '%s' >mine && chmod +x mine"
  desk:write("mine.Dockerfile", FROM .. install:format(program))
  desk:write("mine.lua", code)
  desk:write("chore.lua", runs.chore())
  contains(desk:expect(0, endpoint:flags { "chore.lua", "--agent", "mine.lua" }).stderr, "] pass")
end

return completions
