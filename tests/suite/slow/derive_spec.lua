local Desk = require "support.desk"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local function derived(parent, fields)
  return support.with_preamble(("return sbx.derive(%q, { %s })"):format(parent, fields))
end

local function marked(mark)
  return ("FROM %s\nENV MARK=%s\n"):format(support.BASE.from, mark)
end

local QUIZ = runs.quiz(runs.tasks { "a1", "a2", "b1" } .. [[
  limits = { pids = 10, memory = "1g" },
  options = { level = { choices = { "easy", "hard" }, default = "easy" } },
]])

local function quiz_desk(fields)
  return Desk.new { ["lib/quiz.lua"] = QUIZ, ["my/mine.lua"] = derived("../lib/quiz.lua", fields) }
end

describe("sbx.derive", function()
  it("changes the limits and defaults that it names, and keeps the rest", function()
    local desk <close> =
      quiz_desk 'name = "mine", limits = { pids = 20 }, options = { level = { default = "hard" } }'
    desk:expect(0, { "my/mine.lua", "--out", "out" })
    local run = desk:json "out/run.json"
    assert.same({ "mine", "hard" }, { run.suite.name, run.suite.options.level })
    assert.same({ 20, 1 << 30 }, { run.limits.pids, run.limits.memory })
    assert.same({ "a1", "a2", "b1" }, run.tasks)
    contains(desk:expect(2, { "my/mine.lua", "--level", "odd" }).stderr, "one of easy, hard")
  end)

  it("chooses tasks by globs or by a function", function()
    local globbed <close> = quiz_desk 'name = "mine", tasks = { "a*" }'
    assert.equal("a1\na2\n", globbed:expect(0, { "my/mine.lua", "--list" }).stdout)
    local made <close> = quiz_desk [[name = "mine",
      tasks = function(tasks, options) return { tasks[3], { id = options.level } } end]]
    assert.equal("b1\neasy\n", made:expect(0, { "my/mine.lua", "--list" }).stdout)
  end)

  it("stops the run if there is no verdict of a grader to change", function()
    local desk <close> = quiz_desk 'name = "mine", verdict = function() return { score = 0 } end'
    desk:write("lib/quiz.lua", runs.quiz "grade = nil, run = function() return { score = 1 } end,")
    contains(desk:expect(1, { "my/mine.lua", "--out", "out" }).stderr, "and quiz has neither")
  end)

  it("changes prompts and verdicts, a parent's change before its child's", function()
    local desk <close> = quiz_desk [[name = "mine",
      prompt = function(prompt) return prompt .. " now" end,
      verdict = function(verdict) return { score = verdict.score / 2 } end]]
    desk:write(
      "last.lua",
      derived(
        "my/mine.lua",
        [[name = "last", tasks = { "b1" },
      prompt = function(prompt, task) return prompt .. ", " .. task.id end,
      verdict = function(verdict, _, reply) return { score = verdict.score, reason = reply } end]]
      )
    )
    desk:expect(0, { "last.lua", "--out", "out" })
    local result = desk:json "out/results.jsonl"
    assert.same({ 0.5, "b1" }, { result.score, result.reason })
    local trajectory = desk:json("out/" .. result.folder .. "/trajectory.json")
    assert.equal("Say b1 now, b1", trajectory.steps[1].message)
  end)

  it("finds each suite's recipes and helpers beside that suite", function()
    local desk <close> = Desk.new {
      ["lib/base/work.Dockerfile"] = marked "work",
      ["lib/base/grade.Dockerfile"] = marked "grade",
      ["lib/base/mark.lua"] = [[return function(box) return box:exec('printf "$MARK"').stdout end]],
      ["lib/base.lua"] = runs.chore [[
        image = { dockerfile = "base/work.Dockerfile" },
        run = function(task, trial)
          local box <close> = trial:workspace()
          local function submit() return require "base.mark"(box) end
          return trial:solve(box, { prompt = "", submit = submit })
        end,
        grade = function(task, mark, trial)
          local box <close> = trial:sandbox { image = { dockerfile = "base/grade.Dockerfile" } }
          return { score = 0, reason = mark .. " " .. require "base.mark"(box) }
        end,]],
      ["my/own.Dockerfile"] = marked "own",
    }
    for image, marks in pairs {
      ["nil"] = "work grade",
      ['{ dockerfile = "own.Dockerfile" }'] = "own grade",
      [ [[function(recipe)
        return { dockerfile = ("FROM %s\nENV MARK=more-$MARK"):format(sbx.image(recipe).name) }
      end]] ] = "more-work grade",
    } do
      desk:write("my/mine.lua", derived("../lib/base.lua", 'name = "mine", image = ' .. image))
      desk:expect(0, { "my/mine.lua", "--agent", "noop", "--out", marks })
      assert.equal(marks, desk:json(marks .. "/results.jsonl").reason)
    end
  end)

  it("has a hash that covers the parent and the parent's folder", function()
    local desk <close> = quiz_desk 'name = "mine"'
    desk:expect(0, { "my/mine.lua", "--out", "out" })
    desk:expect(0, { "--resume", "out" })
    desk:write("lib/quiz/asset", "new")
    contains(desk:expect(2, { "--resume", "out" }).stderr, "the suite has changed")
    sbx.fs.remove(desk.path .. "/lib/quiz")
    desk:expect(0, { "--resume", "out" })
    desk:write("lib/quiz.lua", QUIZ .. "\n-- Edited.")
    contains(desk:expect(2, { "--resume", "out" }).stderr, "the suite has changed")
  end)

  it("names a mistake", function()
    for source, message in pairs {
      [derived("git-surgey", 'name = "a"')] = "did you mean 'git-surgery'?",
      [derived("mine.lua", 'name = "a"')] = "mine.lua would be derived from itself",
      [derived("plain.lua", 'name = "a"')] = "plain.lua does not return a suite",
      [derived("quiz.lua", "")] = "sbx.derive: name must be",
      [derived("quiz.lua", 'name = "a", limit = {}')] = "did you mean 'limits'?",
      [derived("quiz.lua", 'name = "a", limits = { pid = 1 }')] = "did you mean 'pids'?",
      [derived("quiz.lua", 'name = "a", tasks = { "z" }')] = "tasks: 'z' matches none of the 3",
    } do
      local desk <close> =
        Desk.new { ["mine.lua"] = source, ["quiz.lua"] = QUIZ, ["plain.lua"] = "" }
      local result = desk:run { "mine.lua" }
      contains(result.stderr, message)
      assert.equal(2, result.code)
    end
  end)
end)
