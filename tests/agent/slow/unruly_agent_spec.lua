-- Agents that print too much, or will not stop.
local agent_file = require "agent.agent_file"
local model = require "support.model"
local probe = require "model.gateway.probe"
local runs = require "support.runs"

describe("an agent", function()
  it("has its output capped, whatever its bytes", function()
    local endpoint <close> = model.serve { model.says "Hi." }
    local run <close> = probe.run(endpoint, {
      stderr = "{ echo first; yes | head -c 5M; echo last; } >&2; solve",
      stdout = [[perl -e 'print "\xff" x 999999, "\n" for 1..70'; solve]],
      one_line = "head -c 20M /dev/zero; echo; echo next; solve",
    })
    assert.same({ stderr = "pass", stdout = "pass", one_line = "pass" }, run:outcomes())
    local stderr = run:text_of("stderr", "agent.stderr")
    assert.same({ "first\n", "last\n" }, { stderr:sub(1, 6), stderr:sub(-5) })
    assert.near(1 << 20, #stderr, 200)
    local logged = #run:text_of("stdout", "agent.log")
    assert.is_true(60 << 20 < logged and logged <= 64 << 20)
    assert.equal("\nnext\n", run:text_of("one_line", "agent.log"):sub(-6))
  end)

  it("is told to abort when its time is up, and is cancelled if it goes on", function()
    local run <close> = agent_file.run(
      [[
      work = function(turn, box)
        turn.state.process = turn:spawn("read word; " .. SOLVE)
        turn:ask "Work that never reached the model would be an error."
        turn.state.process:read_line()
      end,
      abort = function(turn)
        if turn.task == "heeds" then turn.state.process:write "stop\n" end
      end,]],
      { suite = runs.chore(runs.tasks { "heeds", "goes_on" }), flags = { "--time=0.5", "-j2" } }
    )
    assert.same({ heeds = "pass: time", goes_on = "fail: time" }, run:outcomes())
  end)
end)
