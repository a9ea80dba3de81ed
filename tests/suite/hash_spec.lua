-- A suite's hash covers its folder whatever that holds, so --resume notices a changed grader.
local sbx = require "sbx"
local script = require "sbx.suite.script"
local support = require "support"

local SUITE = [[
  return require("sbx").suite {
    name = "quiz",
    tasks = function() return { { id = "a" } } end,
    run = function() return { score = require "quiz.grader" } end,
  }]]

-- Root reads any file, unless it gives up these two capabilities. It may then make no cgroup.
local UNPRIVILEGED = [[
  export SBX_ALLOW_UNENFORCED=1
  [ "$(id -u)" != 0 ] || set -- setpriv --bounding-set -dac_override,-dac_read_search "$@"
  exec "$@"]]

local function shell(folder, command, ...)
  return sbx.host.exec({ "sh", "-ec", command, "sh", ... }, { cwd = folder.path })
end

local function suite_folder()
  return support.folder { ["quiz.lua"] = SUITE, ["quiz/grader.lua"] = "return 1" }
end

describe("a suite's hash", function()
  it("is the released one for an ordinary folder", function()
    local folder <close> = suite_folder()
    local more = "cd quiz; mkdir empty runs; seq 200000 > runs/a; cp runs/a long; chmod +x long"
    assert(shell(folder, more .. "; ln -s long link; touch blank").ok)
    assert.equal(
      "7f022ebb12bcb8130817340c36b819e57d479e4c519d47245f11ea554697a025",
      script.hash(folder.path .. "/quiz.lua")
    )
  end)

  for oddity, command in pairs {
    ["a pipe"] = "mkfifo quiz/odd",
    ["an unreadable file"] = "echo secret > quiz/odd; chmod 0 quiz/odd",
    ["an unreadable folder"] = "mkdir -m 0 quiz/a quiz/z",
  } do
    it("covers a grader beside " .. oddity, function()
      local folder <close> = suite_folder()
      assert(shell(folder, command).ok)
      local function sbx_lua(...)
        return shell(folder, UNPRIVILEGED, support.PROGRAM, ...)
      end
      local run = sbx_lua("quiz.lua", "--out=out")
      assert.equal(0, run.code, run.stderr)
      assert.equal(oddity ~= "a pipe", run.stderr:find "what cannot be read" ~= nil, run.stderr)
      assert.equal(0, sbx_lua("--resume", "out").code)

      sbx.fs.write(folder.path .. "/quiz/grader.lua", "return 0")
      local resumed = sbx_lua("--resume", "out")
      assert.equal(2, resumed.code, resumed.stderr)
      support.assert_contains(resumed.stderr, "changed")
      assert(shell(folder, "chmod -R u+rwX quiz").ok)
    end)
  end
end)
