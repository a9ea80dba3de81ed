-- The real Pi, against a scripted model.
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local contains, lacks = support.assert_contains, support.assert_lacks
local assert_outcome, DONE = trials.assert_outcome, trials.DONE

describe("pi", function()
  it("solves a task as any user, and continues its conversation for a repair", function()
    local endpoint <close> = model.serve {
      model.runs "echo $PPID $PATH; grep -o '[^ ]*:' /proc/net/dev",
      model.says "First try.",
      model.runs("echo $PPID; " .. trials.SOLVE),
      DONE,
    }
    local workspace = { ["AGENTS.md"] = "UNASKED", [".pi/SYSTEM.md"] = "UNASKED" }
    local run <close> = trials.chore("pi", endpoint, { "--repairs=1" }, { workspace = workspace })
    assert_outcome("pass", run)
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    contains(run.stderr, "so Pi assumes 128000 tokens")
    lacks(trials.sent(endpoint, 1), "UNASKED")

    local pid = endpoint:heard(2):match "^(%d+) [^:]*/.sbx%-pi/bin:/image/bin:/usr/bin:/bin\nlo:\n$"
    assert.equal(assert(pid, endpoint:heard(2)) .. "\n", endpoint:heard(4))
    assert.matches("Write hello.*First try.*not hello yet", trials.sent(endpoint, 3))

    local log = trials.file(run, "agent.log")
    assert.matches('"tool_execution_start".*First try.*"agent_settled"', log)
    lacks(log, "message_update")
    lacks(log, "auto_retry")
  end)

  it("is locked to one release of all its parts, each with a hash", function()
    local lock = sbx.json.decode(assert(sbx.fs.read "agents/pi/package-lock.json"))
    local version = lock.packages[""].dependencies["@earendil-works/pi-coding-agent"]
    lock.packages[""] = nil
    for path, package in pairs(lock.packages) do
      assert.is_string(package.integrity, path)
      if path:find "@earendil%-works/[^/]+$" then
        assert.equal(version, package.version, path)
      end
    end
  end)
end)
