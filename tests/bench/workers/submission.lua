-- One trial whose submission is 500 MB, which a grader takes in and checks.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local sbx = require "sbx"
local work = require "work"

local MAKE = "mkdir /work && cd /work && head -c 500000000 /dev/urandom | split -a 5 -b %d"
local SUM = "cd /work && find . -type f -name 'x*' | sort | xargs cat | cksum"

return sbx.suite {
  name = "submission",
  image = work.IMAGE,
  options = { files = { help = "How many files it has.", default = 1 } },

  tasks = function()
    return { { id = "large" } }
  end,

  run = function(_, trial)
    local box <close> = trial:workspace()
    return trial:solve(box, {
      prompt = "Make 500 MB.",
      reference = function()
        assert(box:exec(MAKE:format(500000000 // trial.options.files)).ok)
        assert(box:exec(SUM .. " >sum").ok)
      end,
      submit = function()
        return box:export "/work"
      end,
    })
  end,

  grade = function(_, tree, trial)
    local box <close> = trial:sandbox()
    assert(box:upload(tree, "/work"))
    local sum = box:exec(SUM).stdout
    return { score = sum:find " 500000000\n" and sum == tree:read "sum" and 1 or 0 }
  end,

  metrics = function()
    return { peak_memory = work.peak_memory() }
  end,
}
