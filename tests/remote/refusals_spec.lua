-- What `remote` refuses before it asks anything of a platform.
local account = require "remote.account"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local EXCERPT = [[
  tasks = function(options) return { { id = "a", from = options.data and "excerpt" } } end,
  excerpt = function() return sbx.tree { a = "" } end,]]

local function words_of(line)
  local words = {}
  for word in line:gmatch "%S+" do
    table.insert(words, word)
  end
  return words
end

describe("sbx-lua remote", function()
  local me

  setup(function()
    me = account.new {
      ["quiz.lua"] = runs.quiz "options = { source = {} },",
      ["needy.lua"] = runs.quiz 'tasks = function() return dofile "tasks.txt" end,',
      ["tasks.txt"] = 'return { { id = "a" } }',
      ["untrue.lua"] = runs.quiz(EXCERPT),
      ["moody.lua"] = runs.quiz 'tasks = function() return { { id = "a", os.getenv "MOOD" } } end,',
      ["hashed.lua"] = runs.quiz [[tasks = function()
        return { { id = "a" } }, { hash = os.getenv "MOOD" or "none" }
      end,]],
      ["linked/file"] = "",
    }
    me.env.MOOD = "hard"
    assert(sbx.host.exec({ "ln", "-s", "../tasks.txt", me.path .. "/linked/link" }).ok)
  end)

  teardown(function()
    me:__close()
  end)

  local function refusal(line)
    local result = me:remote(2, words_of(line))
    assert.same({}, me.service:requests())
    return result.stderr
  end

  for line, cause in pairs {
    [""] = "name an action first",
    ["stats"] = "did you mean 'status'?",
    ["status --on cloud"] = "--on must be one of",
    ["status --running --complete"] = "no run is both",
    ["logs"] = "takes a run's id",
    ["logs a b"] = "'b' is one word too many",
    ["pull --out here"] = "--out takes one run",
    ["clobber"] = "either --all or the ids",
    ["run --sync"] = "name a suite first",
    ["run quiz.lua --workers 0"] = "--workers must be a whole number from 1",
    ["run quiz.lua --task b"] = "matches none",
    ["run quiz.lua --engine local"] = "leave out --engine",
    ["run quiz.lua --out here"] = "--out needs --sync",
    ["run quiz.lua --resume here"] = "`remote resume ID`",
    ["run quiz.lua --env NO_SUCH_VARIABLE"] = "NO_SUCH_VARIABLE, which is not set",
    ["run quiz.lua --upload nothing"] = "cannot upload nothing",
    ["run quiz.lua --worker-timeout 2h --worker-ttl 1h"] = "must be longer",
    ["run quiz.lua --source https://me:secret@example.com/"] = "--source has a URL with a password",
    ["run needy.lua"] = "could not load the suite: cannot open tasks.txt",
    ["run moody.lua"] = "its tasks there differ",
    ["run hashed.lua"] = "its tasks there differ",
    ["run quiz.lua --data linked"] = "tasks.txt; add that, or its folder, with --upload",
    ["run untrue.lua"] = "excerpt does not give the same tasks",
  } do
    it(("refuses '%s'"):format(line), function()
      contains(refusal(line), cause)
    end)
  end

  it("does not repeat a value that is given to --env", function()
    support.assert_lacks(refusal "run quiz.lua --env KEY=sk-secret", "sk-secret")
  end)

  for _, host in ipairs {
    "localhost:8000",
    "LocalHost.",
    "a.localhost",
    "127.8.0.1",
    "0.0.0.0:1",
    "[::1]:80",
  } do
    it(("refuses an endpoint at %s"):format(host), function()
      local said =
        refusal(("run quiz.lua --model m --base-url http://me:secret@%s/v1"):format(host))
      contains(said, "on a worker is the worker itself")
      support.assert_lacks(said, "secret")
    end)
  end
end)
