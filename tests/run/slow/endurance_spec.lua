local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

-- Each trial notes the host's descriptors, and every hundredth its memory once garbage is gone.
local SUITE = runs.chore [[
  run = function(task, trial)
    local box <close> = trial:workspace()
    local function submit() return box:read "/tmp/answer" end
    local verdict = trial:solve(box, { prompt = "Greet.", submit = submit })
    verdict.details = { descriptors = #sbx.fs.list "/proc/self/fd" }
    if trial.attempt % 100 == 0 then
      collectgarbage()
      verdict.details.heap = collectgarbage "count"
      verdict.details.resident = tonumber(sbx.fs.read("/proc/self/status"):match "RssAnon:%s*(%d+)")
    end
    return verdict
  end,
  grade = function(task, answer, trial)
    local grader <close> = trial:sandbox()
    return { score = grader:exec({ "cat" }, { stdin = answer }).stdout == "hello\n" and 1 or 0 }
  end,]]

local function highest(results, field, first, last)
  local most = 0
  for position = first, last do
    most = math.max(most, results[position].details[field] or 0)
  end
  assert(most > 0, field)
  return most
end

describe("2,000 trials", function()
  it("end with no more descriptors or memory than the first 500 took", function()
    local script = { model.runs "echo hello > /tmp/answer; echo over-$((6 * 7))" }
    local endpoint <close> =
      model.serve(script, { cues = { ["over-42"] = { model.says "Done." } } })
    -- AddressSanitizer keeps freed memory back, so this takes the plain build.
    support.PROGRAM = support.PLAIN_BUILD .. "/sbx-lua"
    local run <close> = runs.of(
      SUITE,
      endpoint:flags { "--attempts=2000", "-j4", "--engine=local" },
      { timeout = "1h" }
    )
    assert.equal(2000, run:json("summary.json").rows[1].pass, run.stderr)

    -- The slack is what four trials in flight can differ by: descriptors, and then KiB.
    local results = run:results()
    for field, slack in pairs { descriptors = 16, heap = 150, resident = 1500 } do
      local early, late = highest(results, field, 1, 500), highest(results, field, 1501, 2000)
      print(("%s: %d, then %d"):format(field, early // 1, late // 1))
      assert.is_true(late <= early + slack, field)
    end
  end)
end)
