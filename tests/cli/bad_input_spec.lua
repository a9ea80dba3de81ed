-- Each mistake gets one message, with its cause and its mend, before a run begins.
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

describe("bad flags", function()
  for _, case in ipairs {
    { { "--atempts", "2" }, "did you mean '--attempts'?" },
    { { "--memory", "lots" }, "--memory must be a size of at least 16m, such as 512m or 2G" },
    { { "--time", "0" }, "--time must be a time above zero" },
    { { "-j", "0" }, "--jobs must be a whole number of at least 1, not '0'" },
    { { "--shard", "3/2" }, "--shard must be I/N" },
    { { "--limit" }, "'--limit' requires an argument" },
    { { "stray" }, "'stray' is not a flag" },
    { { "--agent", "bsh" }, "no agent called 'bsh'; did you mean 'bash'?" },
    { { "--agent", "bash" }, "needs a model: give --model and --base-url" },
    { { "--engine", "dokcer" }, "dokcer" },
    { { "--extra-body", "[1]" }, "--extra-body must be a JSON object" },
    { { "--extra-body", '{"a":1e999}' }, "--extra-body must be a JSON object" },
    { { "--model", "m" }, "give --base-url, or set OPENAI_BASE_URL" },
    { { "--model", "m", "--model", "m" }, "--attempts repeats trials" },
    {
      { "--model", "m", "--base-url", "localhost:1" },
      "should look like http://localhost:8000/v1",
    },
  } do
    it(table.concat(case[1], " "), function()
      local run <close> = runs.of(runs.quiz(), case[1])
      run:assert_refused(case[2])
    end)
  end
end)

describe("a bad suite", function()
  for _, case in ipairs {
    { "limts = {},", "unknown key 'limts'; did you mean 'limits'?" },
    { 'limits = { memroy = "1g" },', "did you mean 'memory'?" },
    { 'limits = { memory = "1 gallon" },', "limits: memory must be a size" },
    { 'image = { form = "debian" },', "did you mean 'from'?" },
    { 'image = { dockerfile = "Missing" },', "Missing" },
    { "run = nil,", "run must be a function, not nil" },
    { 'options = { n = { type = "integer", default = "x" } },', "option n: default must be" },
    { "options = { a_b = {}, ['a-b'] = {} },", "would both be --a-b" },
    { "tasks = function() end,", "has no tasks" },
    { "tasks = function() return { {} } end,", "task 1 of the suite quiz needs an id" },
    { "tasks = function() return { { id = 'a' } }, { f = print } end,", "facts about its data" },
    { runs.tasks { "a", "b\27[2J" }, "task 2 of the suite quiz needs an id" },
    { runs.tasks { "a", "b", "a" }, "tasks 1 and 3 of the suite quiz both have the id 'a'" },
  } do
    it(case[2], function()
      local run <close> = runs.of(runs.quiz(case[1]))
      run:assert_refused(case[2])
    end)
  end

  it("that raises as it lists its tasks exits with 1 and the line", function()
    local run <close> = runs.of(runs.quiz "tasks = function(options) return options.no.such end,")
    assert.equal(1, run.code)
    assert.matches("suite.lua:%d+: attempt to index a nil value", run.stderr)
  end)
end)

describe("a run is refused", function()
  it("with no engine", function()
    local env = { DOCKER_HOST = "unix:///nonexistent/docker.sock" }
    local run <close> = runs.of(runs.chore(), { "--engine", "docker" }, { env = env })
    run:assert_refused "/nonexistent/docker.sock"
  end)

  it("into a folder that is in use, or is a file", function()
    local used <close> = runs.of(runs.quiz(), {}, { files = { ["out/notes"] = "mine" } })
    used:assert_refused "out is not empty; give --out a new folder"
    assert.equal("mine", used:read "notes")
    local file <close> = runs.of(runs.quiz(), {}, { files = { out = "mine" } })
    file:assert_refused "out is not a folder"
  end)

  it("when nothing answers at the URL, whose secrets are not shown", function()
    local url
    do
      local stopped <close> = model.serve { model.says "a" }
      url = stopped.url:gsub("//", "//me:hunter2@") .. "?key=hunter2"
    end
    local run <close> = runs.of(runs.quiz(), { "--model", "m", "--base-url", url })
    run:assert_refused("cannot reach http://127.0.0.1:", "check --base-url")
    support.assert_lacks(run.stderr, "hunter2")
  end)

  it("with a wrong path, or a wrong model", function()
    local endpoint <close> = model.serve { model.says "a" }
    local path <close> =
      runs.of(runs.quiz(), { "--model=m", "--base-url", endpoint.origin .. "/x" })
    path:assert_refused("HTTP 404", "No such route", "--base-url")
    local name <close> = runs.of(runs.quiz(), { "--model=m", "--base-url", endpoint.url })
    name:assert_refused("cannot use the model 'm'", "it lists scripted")
  end)

  it("when the URL is a web page's", function()
    local endpoint <close> = model.serve(
      { model.responds(200, "<html>") },
      { lists_models = false }
    )
    local run <close> = runs.of(runs.quiz(), endpoint:flags())
    run:assert_refused "answers with a web page"
  end)

  it("with a missing or wrong key, which is not shown", function()
    local endpoint <close> = model.serve({ model.says "a" }, { key = "the-right-key" })
    local missing <close> = runs.of(runs.quiz(), endpoint:flags())
    missing:assert_refused("HTTP 401", "put a key in OPENAI_API_KEY")
    local env = { OPENAI_API_KEY = "sk-the-wrong-key" }
    local wrong <close> = runs.of(runs.quiz(), endpoint:flags(), { env = env })
    wrong:assert_refused("Bearer [key]", "check the key in OPENAI_API_KEY")
    local pasted <close> = runs.of(runs.quiz(), endpoint:flags { "--api-key-env", "sk-pasted" })
    pasted:assert_refused "takes the name of a variable"
    support.assert_lacks(pasted.stderr, "sk-pasted")
  end)
end)
