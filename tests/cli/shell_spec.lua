-- sbx-lua shell with no terminal; sandbox/conformance/terminal_spec.lua has the rest.
local Desk = require "support.desk"
local runs = require "support.runs"
local support = require "support"

local contains = support.assert_contains

describe("sbx-lua shell", function()
  it("runs stdin as a script, and shows its output as text", function()
    local desk <close> = Desk.new { ["chore.lua"] = runs.chore() }
    local script = "printf 'a\\033[2Jb\\n' >&2\r\necho hello >/tmp/answer\r\n"
    local ran = desk:expect(0, { "shell", "chore.lua", "--out", "out" }, { stdin = script })
    contains(
      ran.stdout,
      "a\\x1b[2Jb\n\na: pass, with a score of 1\nResults: out/trials/a/person/1\n"
    )
    assert.equal("hello\n", desk:read "out/trials/a/person/1/submission-1.txt")
  end)

  it("wants one task", function()
    local desk <close> = Desk.new { ["quiz.lua"] = runs.quiz(runs.tasks { "a", "b" }) }
    contains(desk:expect(2, { "shell", "quiz.lua" }).stderr, "2 are chosen; name one with --task")
    contains(
      desk:expect(0, { "shell", "quiz.lua", "--task", "b" }, { stdin = "b" }).stdout,
      "b: pass"
    )
  end)

  it("says so, and grades nothing, where no shell starts", function()
    local desk <close> = Desk.new {
      ["chore.lua"] = runs.chore [[run = function(task, trial)
        local box <close> = trial:workspace { env = { PATH = "/nowhere" } }
        return trial:solve(box, { prompt = "", submit = function() return "hello\n" end })
      end,]],
    }
    contains(desk:expect(1, { "shell", "chore.lua" }).stderr, "no shell starts in the sandbox")
  end)
end)
