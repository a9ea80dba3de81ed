-- One signal ends a run in any phase. Each phase here would otherwise last ten minutes or for ever.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local function is_running(mark)
  return sbx.host.exec({ "sh", "-c", "grep -qsaf - /proc/[0-9]*/cmdline" }, { stdin = mark }).ok
end

-- In each, MARK stands for a word that the spec waits to see on a command line.
local SLEEP = "m=MARK; sh -c 'sleep 600; :' ${m}running"
local STARTS = ("trial:workspace():spawn(%q); sbx.sleep(0.2);"):format(SLEEP)

local PHASES = {
  ["a build"] = {
    ("image = { dockerfile = %q },"):format(("FROM %s\nRUN %s"):format(support.BASE.from, SLEEP)),
  },
  ["the agent's command"] = {
    "",
    script = function(mark)
      return { model.runs((SLEEP:gsub("MARK", mark))) }
    end,
  },
  ["a back-off"] = {
    ("run = function(_, trial) %s return trial:ask { prompt = 'Hi' } end,"):format(STARTS),
    script = function()
      return { model.responds(429, "later", { ["Retry-After"] = "60" }) }
    end,
  },
  ["grading"] = { ("grade = function(_, _, trial) trial:sandbox():exec(%q) end,"):format(SLEEP) },
  ["a busy loop in a trial"] = {
    ("run = function(_, trial) %s sbx.log 'busy'; while true do end end,"):format(STARTS),
    busy = true,
  },
  ["busy loops in sbx.parallel"] = {
    ([[run = function(_, trial) %s
        sbx.parallel({ 1, 2, 3 }, 3, function()
          sbx.sleep(0)
          sbx.log "busy"
          while true do sbx.json.encode {} end
        end)
      end,]]):format(STARTS),
    busy = true,
  },
}

local function start(phase)
  local mark = sbx.uuid()
  local run =
    runs.within(support.folder { ["suite.lua"] = runs.chore((phase[1]:gsub("MARK", mark))) })
  local endpoint = phase.script and model.serve(phase.script(mark))
  local argv = { support.PROGRAM, "suite.lua", "--out=out", "--engine=local" }
  local program =
    support.background(endpoint and endpoint:flags(argv) or argv, { cwd = run.folder.path })
  support.eventually(function()
    return is_running(mark .. "running") and (not endpoint or endpoint:requests()[1])
  end)
  if phase.busy then
    program:await "^busy"
  end
  return run, endpoint, program, mark .. "running"
end

describe("the first signal", function()
  for name, phase in pairs(PHASES) do
    it("stops, saves and cleans up in " .. name, function()
      local run, endpoint, program, mark = start(phase)
      local _ <close> = run
      local _ <close> = endpoint
      local _ <close> = program
      program:signal "INT"
      local status, output = program:wait()
      assert.equal(130, status, output)
      contains(output, "To go on: ")
      assert.same({ "interrupted", {} }, { run:json("summary.json").status, run:results() })
      assert.is_false(is_running(mark))
    end)
  end
end)

describe("a second signal", function()
  it("ends a suite that swallows the first, and nothing keeps running", function()
    local stubborn = [[run = function(_, trial) %s
      sbx.log "busy"
      pcall(sbx.sleep, 600)
      sbx.log "caught"
      while true do pcall(function() while true do end end) end
    end,]]
    local run, _, program, mark = start { stubborn:format(STARTS), busy = true }
    local _ <close> = run
    local _ <close> = program
    program:signal "TERM"
    program:await "^caught"
    program:signal "TERM"
    assert.equal(130, (program:wait()))
    assert.equal("running", run:json("run.json").status)
    support.eventually(function()
      return not is_running(mark)
    end)
  end)
end)
