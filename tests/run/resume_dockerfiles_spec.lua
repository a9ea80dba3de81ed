-- --resume: Dockerfiles that lie outside the suite's folder.
local resume = require "sbx.run.resume"
local resumes = require "run.resumes"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local beside = resumes.beside

-- Each task has a Dockerfile that stands on a shared one. The task b errs once it has a sandbox.
local SUITE = runs.chore(runs.tasks { "a", "b" } .. [[
  image = function(task)
    local tools = sbx.image { dockerfile = sbx.fs.beside "../recipes/tools" }
    return { dockerfile = "../recipes/" .. task.id, args = { TOOLS = tools.name } }
  end,
  run = function(task, trial)
    local _ <close> = trial:workspace()
    assert(task.id == "a" or sbx.fs.kind "mended", "boom")
    return { score = 1 }
  end,]])

local function half_done_run()
  local files = {
    ["project/suites/suite.lua"] = SUITE,
    ["project/recipes/tools"] = ("FROM %s\nENV TOOLS=1\n"):format(support.BASE.from),
    ["project/recipes/a"] = "ARG TOOLS\nFROM $TOOLS\nENV TASK=a\n",
    ["project/recipes/b"] = "ARG TOOLS\nFROM $TOOLS\nENV TASK=b\n",
  }
  local run = runs.of_script("project/suites/suite.lua", { "-j1" }, { files = files })
  assert.same({ a = "pass", b = "error: lua_error" }, run:outcomes(), run.stderr)
  sbx.fs.write(beside(run, "mended"), "")
  return run
end

local function edit(path)
  sbx.fs.write(path, sbx.fs.read(path) .. "ENV EDITED=1\n")
end

describe("a changed Dockerfile", function()
  for _, name in ipairs { "a", "tools" } do
    it("stops a resumption if a score rests on it, wherever it has moved: " .. name, function()
      local run <close> = half_done_run()
      assert(os.rename(beside(run, "project"), beside(run, "moved")))
      edit(beside(run, "moved/recipes/" .. name))
      local message = ("scores rest on ../recipes/%s, which has changed"):format(name)
      resumes.assert_refused(run, { "moved/suites/suite.lua" }, message)

      local old, new = run.stderr:match "its hash was (%x+), and is now (%x+)"
      sbx.fs.write(beside(run, "moved/suites/suite.hashes"), old .. "\n" .. new)
      assert.equal(0, run:resume({ "moved/suites/suite.lua" }).code, run.stderr)
    end)
  end

  it("is taken if it led only to errors, or differs only in how it was saved", function()
    local run <close> = half_done_run()
    edit(beside(run, "project/recipes/b"))
    local path = beside(run, "project/recipes/a")
    sbx.fs.write(path, "\u{FEFF}" .. sbx.fs.read(path):gsub("\n", "\r\n"))
    assert.same({ a = "pass", b = "pass" }, run:resume():outcomes(), run.stderr)
    assert.equal(0, run:resume().code, run.stderr)
  end)
end)

-- After a change that leaves scores alone, list the old and new hashes in suites/NAME.hashes.
describe("the shipped Dockerfiles", function()
  for suite, hashes in pairs {
    ["git-surgery"] = {
      ["git-surgery"] = "93094886f00a4e18",
    },
    ["mc-arena"] = {
      ["mc-arena"] = "4d0de234d8a329b5",
    },
  } do
    it("of " .. suite .. " resume the runs of every release", function()
      local relied_on = {}
      for name, hash in pairs(hashes) do
        assert.equal("file", sbx.fs.kind(("dockerfiles/%s.Dockerfile"):format(name)))
        relied_on[("../dockerfiles/%s.Dockerfile"):format(name)] = hash
      end
      assert.same({}, resume.changed_dockerfiles(relied_on, ("suites/%s.lua"):format(suite)))
    end)
  end
end)
