-- An engine on another machine shares no file with the host.
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

describe("a whole trial", function()
  it("works where the engine cannot see the host's files", function()
    local folder <close> = support.folder {
      ["suite.lua"] = runs.chore [[
        run = function(task, trial)
          local box <close> = trial:workspace()
          assert(box:upload("given", "/tmp/given"))
          return trial:solve(box, {
            prompt = "Copy it.",
            reference = function() box:exec "cp -r /tmp/given /tmp/made" end,
            submit = function()
              assert(box:download("/tmp/made", "taken"))
              return sbx.fs.read "taken/answer"
            end,
          })
        end,]],
    }
    -- Only this mount namespace has the tmpfs, and all that the run reads and writes is in it.
    local script = "mkdir hidden && mount -t tmpfs none hidden && cp suite.lua hidden && cd hidden"
      .. ' && cp "$0" . && mkdir given && echo hello > given/answer'
      .. " && TMPDIR=$PWD ./sbx-lua suite.lua --engine=docker"
    local argv = { "unshare", "--map-root-user", "--mount", "sh", "-c", script, support.PROGRAM }
    local result = sbx.host.exec(argv, { cwd = folder.path })
    assert.matches("oracle +100%.0%% +1/1", result.stdout .. result.stderr)
    assert.same({}, sbx.fs.list(folder.path .. "/hidden"))
  end)
end)
