-- What goes to the workers, and what does not.
local account = require "remote.account"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local function bundled(me, id)
  local archive = sbx.fs.read(("%s/runs/%s/bundle.tar"):format(me.service.vault, id))
  return assert(sbx.archive.unpack(archive))
end

local function names_in(tree)
  return table.concat(tree:paths(), "\n")
end

local function sync(me, arguments)
  local ran = me:remote(0, { "run", arguments[1], "--sync", table.unpack(arguments, 2) })
  return ran.stdout:match "%S+", ran
end

local EXERCISE = {
  [".docs/instructions.md"] = "Return 1.",
  [".meta/config.json"] = sbx.json.encode {
    files = { solution = { "one.py" }, test = { "one_test.py" }, example = { ".meta/example.py" } },
  },
  [".meta/example.py"] = "def one():\n    return 1\n",
  ["one.py"] = "def one():\n    pass\n",
  ["one_test.py"] = [[
import unittest
from one import one

class OneTest(unittest.TestCase):
    def test_one(self):
        self.assertEqual(one(), 1)
]],
}

describe("the upload", function()
  it("has only the chosen exercises, and the run resumes with all of them", function()
    local files = {}
    for _, slug in ipairs { "chosen", "other" } do
      for path, content in pairs(EXERCISE) do
        files[("my data/python/exercises/practice/%s/%s"):format(slug, path)] = content
      end
    end
    local me <close> = account.new(files)
    local id = sync(me, { "aider-polyglot", "--data", "my data", "--task", "*/chosen" })
    contains(names_in(bundled(me, id)), "sbx-excerpt/python/exercises/practice/chosen/one.py")
    lacks(names_in(bundled(me, id)), "practice/other")
    assert.same({ ["python/chosen"] = "pass" }, me:pulled(id):outcomes())
    assert.equal("python", me:pulled(id):json("summary.json").rows[1].groups[1].group)
    assert.truthy(me:pulled(id):json("run.json").images[1].id)
    assert.equal(0, me:sbx_lua({ "--resume", me:pulled(id).path }).code)
  end)

  it("has only the chosen records of patcheval, also for a derived suite", function()
    local derived = [[
      return require("sbx").derive("patcheval", { name = "few", tasks = { "sp*", "memo*" } })]]
    local me <close> = account.new { ["few.lua"] = derived }
    local id = sync(me, { "few.lua", "--task=split*" })
    local data = bundled(me, id):filter(function(path)
      return path:find "excerpt/sources/"
    end)
    assert.equal("files/sbx-excerpt/sources/split-lost-cents.tar", names_in(data))
    assert.same({ ["split-lost-cents"] = "pass" }, me:pulled(id):outcomes())
  end)

  it("has a suite's modules, recipe, data and agent, and nothing that lies beside them", function()
    local me <close> = account.new {
      ["suites/mine.lua"] = runs.chore [[
        image = { dockerfile = "../recipes/Dockerfile", context = { "greeting" } },
        options = { list = {} },
        tasks = function(options)
          local name = require "shared" .. require "mine.helper" .. sbx.fs.read(options.list)
          name = name .. sbx.fs.read(options.data .. "/.git/HEAD")
          return { { id = name, holds_paths = { options.data, sbx.fs.beside "mine" } } }
        end,]],
      ["suites/mine/helper.lua"] = 'return "b"',
      ["suites/shared.lua"] = 'return "a"',
      ["suites/.env"] = "KEY=private",
      ["suites/mine/.env"] = "KEY=private",
      ["suites/mine/runs/private/results.jsonl"] = "",
      ["recipes/Dockerfile"] = ("FROM %s\nCOPY greeting /\n"):format(support.BASE.from),
      ["recipes/greeting"] = "hello\n",
      ["recipes/private"] = "",
      ["list"] = "c",
      ["data/.git/HEAD"] = "d",
      ["sbx.config.lua"] = "return { suites = { chore = { limits = { pids = 77 } } } }",
      ["agents/copier.lua"] = [[return require("sbx").agent {
        name = "copier",
        access = { network = true },
        work = function(turn, box)
          local limit = box:exec("cd /sys/fs/cgroup; cat pids.max || cat pids/pids.max").stdout
          box:exec(limit == "78\n" and "cp /greeting /tmp/answer" or "true")
        end,
      }]],
    }
    local list = me.path .. "/list"
    local id, ran = sync(me, {
      me.path .. "/suites/mine.lua",
      "--agent=agents/copier.lua",
      "--data=" .. me.path .. "/data",
      "--list=" .. list,
      "--upload=" .. list,
    })
    contains(ran.stderr, "has no excerpt function")
    assert.same({ abcd = "pass" }, me:pulled(id):outcomes())
    assert.equal(77, me:pulled(id):json("run.json").limits.pids)
    lacks(names_in(bundled(me, id)), "private")
    lacks(names_in(bundled(me, id)), ".env")
  end)

  it("gives each task the limits that it had at the launch", function()
    local sized = runs.quiz [[
      limits = function() return { pids = 5, cpus = sbx.fs.kind "/vault/runs" and 1 or 0.5 } end,
      grade = function(_, _, trial) return { score = 1, details = trial.limits } end,]]
    local config = "return { suites = { quiz = { limits = { pids = 77 } } } }"
    local me <close> = account.new { ["quiz.lua"] = sized, ["sbx.config.lua"] = config }
    local held = me:pulled((sync(me, { "quiz.lua" }))):result().details
    assert.same({ 77, 0.5 }, { held.pids, held.cpus })
  end)

  it("keeps the links on the way to a file, and those among the uploaded", function()
    local reads = [[tasks = function(options)
      return { { id = sbx.fs.read "near/x" .. sbx.fs.read(options.data .. "/y") } }
    end,]]
    local me <close> =
      account.new { ["quiz.lua"] = runs.quiz(reads), ["far/x"] = "x", ["blobs/1"] = "y" }
    local links = 'ln -s "$PWD/far" near && mkdir data && ln -s ../blobs/1 data/y'
    assert(sbx.host.exec({ "sh", "-c", links }, { cwd = me.path }).ok)
    local id = sync(me, { "quiz.lua", "--data=data", "--upload=near/x", "--upload=blobs" })
    assert.same({ xy = "pass" }, me:pulled(id):outcomes())
  end)

  it("leaves a flag to the agent that has one of that name", function()
    local me <close> = account.new {
      ["chore.lua"] = runs.chore(),
      ["keeper.lua"] = [[return require("sbx").agent {
        name = "keeper",
        access = { network = true },
        options = { keep = { default = false } },
        work = function(turn, box)
          box:write("/tmp/answer", turn.options.keep and "hello\n" or "")
        end,
      }]],
    }
    local id = sync(me, { "chore.lua", "--agent=keeper.lua", "--keep" })
    assert.same({ a = "pass" }, me:pulled(id):outcomes())
    me:await_workers()
  end)

  it("leaves a flag to the suite that has one of that name", function()
    local own = [[options = { keep = { type = "integer" } },
      tasks = function(options) return { { id = "kept " .. options.keep } } end,]]
    local me <close> = account.new { ["quiz.lua"] = runs.quiz(own) }
    assert.same(
      { ["kept 3"] = "pass" },
      me:pulled((sync(me, { "quiz.lua", "--keep", "3" }))):outcomes()
    )
    me:await_workers()
  end)
end)

describe("a worker's variables", function()
  -- The scripted endpoint plays the proxy, so this name is never looked up.
  local URL = "http://model.invalid/v1"
  local TELLS = [[grade = function()
    return { score = 1, details = { named = #os.getenv "NAMED", other = os.getenv "OTHER" } }
  end,]]

  it("are the key and those that are named, and the vault has none of them", function()
    local key = "sk-the-key-of-the-model-0123"
    local endpoint <close> = model.serve({ model.says "a" }, { key = key, prefix = URL })
    local me <close> = account.new { ["quiz.lua"] = runs.quiz(TELLS) }
    me.env.OPENAI_API_KEY, me.env.NAMED, me.env.OTHER = nil, "a 'named'\nsecret", "unnamed"
    me.env.MY_KEY, me.env.http_proxy = key, endpoint.origin
    local id = sync(me, {
      "quiz.lua",
      "--model=" .. model.NAME,
      "--base-url=" .. URL .. "?token=in-the-query",
      "--api-key-env=MY_KEY",
      "--env=NAMED",
      "--env=http_proxy",
    })
    assert.same({ named = #me.env.NAMED }, me:pulled(id):result().details)
    contains(endpoint:requests()[1].path, "token=in-the-query")

    local vault = sbx.archive.pack(assert(sbx.fs.tree(me.service.vault)))
    for _, secret in ipairs { key, "named'", "in-the-query" } do
      lacks(vault, secret)
      lacks(me:pulled(id):everything(), secret)
    end

    sbx.fs.remove(me:files(id, 1, "success")[1])
    me:await_workers()
    me.env.OPENAI_BASE_URL = "http://another.invalid/v1"
    contains(me:remote(2, { "resume", id }).stderr, "the run's endpoint is " .. URL)
    me.env.OPENAI_BASE_URL = URL .. "?token=in-the-query"
    contains(me:remote(0, { "resume", id, "--sync" }).stderr, "with 1 trial done")
  end)

  it("are those of a model in the config file, whose settings travel too", function()
    local endpoint <close> = model.serve({ model.says "a" }, { key = "its-own-key", prefix = URL })
    local config = ([[return { models = { mine = {
      id = "scripted", base_url = %q, api = "messages",
      api_key_env = "KEY", headers = { team = "TEAM" },
    } } }]]):format(URL)
    local me <close> = account.new { ["quiz.lua"] = runs.quiz(), ["sbx.config.lua"] = config }
    me.env.KEY, me.env.TEAM, me.env.http_proxy = "its-own-key", "the-blue-team", endpoint.origin
    local run = me:pulled(sync(me, { "quiz.lua", "--model=mine", "--env=http_proxy" }))
    assert.same({ mine = "pass" }, run:outcomes "model")
    assert.equal("messages", run:json("run.json").model_facts.mine.api)
    assert.equal("the-blue-team", endpoint:requests()[1].headers.team)
    lacks(sbx.archive.pack(assert(sbx.fs.tree(me.service.vault))), "the-blue-team")
  end)
end)
