-- The real Pi, laid over each agent suite's own image.
local model = require "support.model"
local patcheval = require "suites.patcheval.fixtures"
local runs = require "support.runs"
local solutions = require "suites.git_surgery.solutions"
local support = require "support"
local trials = require "agents.trials"

local function assert_solves(suite, flags, step)
  local endpoint <close> = model.serve { step, trials.DONE }
  local script = ("%s/suites/%s.lua"):format(support.ROOT, suite)
  local run <close> = runs.of_script(script, endpoint:flags { "--agent=pi", table.unpack(flags) })
  trials.assert_outcome("pass", run)
end

describe("pi", function()
  it("solves an exercise of aider-polyglot", function()
    local data = support.ROOT .. "/tests/suites/fixtures/polyglot"
    local file = [[{
      "path": "shout.py", "content": "def shout(words): return words and words.upper() + '!'"
    }]]
    local flags = { "--data", data, "--task=python/shout" }
    assert_solves("aider-polyglot", flags, model.calls("write", file))
  end)

  it("solves a task of git-surgery", function()
    local task = "bisect-the-regression"
    assert_solves("git-surgery", { "--task", task }, model.runs("cd project\n" .. solutions[task]))
  end)

  it("solves a task of patcheval", function()
    local fix = ("git apply <<'END'\n%sEND\n"):format(patcheval.draft("any").reference)
    assert_solves("patcheval", { "--task", patcheval.TASK }, model.runs(fix))
  end)
end)
