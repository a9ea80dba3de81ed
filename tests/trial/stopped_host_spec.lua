-- A run that is stopped for longer than its limits scores as if it had not been.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local LIMIT = 4
local SOLVE = "echo hello > /tmp/answer"

describe("a stop of the host", function()
  it("uses up neither an agent's time nor a model call's time-outs", function()
    local scripts = {
      thinking = { model.runs(SOLVE), model.holds "Done." },
      running = { model.runs "sleep 1", model.runs(SOLVE), model.says "Done." },
    }
    local endpoint <close> = model.serve(scripts)
    local run <close> = runs.within(support.folder { ["suite.lua"] = runs.chore() })
    local program <close> = support.background({
      support.PROGRAM,
      "suite.lua",
      "--out=out",
      "--model=thinking",
      "--model=running",
      "--base-url=" .. endpoint.url,
      "--time=" .. LIMIT,
      "--stall-timeout=" .. LIMIT,
      "--retries=0",
      "--trial-retries=0",
      "--engine=local",
      "-j2",
    }, { cwd = run.folder.path })
    support.eventually(function()
      local asked = { thinking = 0, running = 0 }
      for _, request in ipairs(endpoint:requests()) do
        asked[request.body.model] = asked[request.body.model] + 1
      end
      return asked.thinking > 1 and asked.running > 0
    end)

    program:signal "STOP"
    sbx.sleep(LIMIT + 0.5)
    program:signal "CONT"
    sbx.sleep(0.2)
    sbx.fs.write(endpoint.release, "")

    local status, output = program:wait()
    assert.equal(0, status, output)
    assert.same({ thinking = "pass", running = "pass" }, run:outcomes "model")
  end)
end)
