-- Plays a shell script as the agent of a git-surgery task, and grades it. The sandboxes are wiped
-- and used again, which a real run never does.
local catalogue = require "git-surgery.catalogue"
local evidence = require "git-surgery.evidence"
local runs = require "support.runs"
local sbx = require "sbx"
local scenarios = require "git-surgery.scenarios"
local score = require "git-surgery.score"
local support = require "support"

local Bench = { SUITE = support.ROOT .. "/suites/git-surgery.lua" }
Bench.__index = Bench

local IMAGE = { dockerfile = support.ROOT .. "/dockerfiles/git-surgery.Dockerfile" }
local TOOLS = assert(sbx.fs.read(sbx.fs.beside "tools.sh"))

local function ignore() end

-- Runs the whole suite for real, and asserts that oracle scores 1 and noop earns not one point.
function Bench.assert_calibrated(seed)
  for agent, wanted in pairs { oracle = "pass 1 8", noop = "fail 0 0" } do
    local flags = { "--agent=" .. agent, "--seed=" .. seed, "-j3" }
    local run <close> = runs.of_script(Bench.SUITE, flags)
    local results = run:results()
    assert(#results == #catalogue, run.stderr)
    for _, result in ipairs(results) do
      assert(result.outcome ~= "error", run.stderr)
      local details = result.details
      local found = ("%s %g %g"):format(result.outcome, result.score, details.points)
      assert(found == wanted and details.penalty == 0, sbx.json.encode(result))
    end
  end
end

function Bench.open(seed)
  local boxes = sbx.parallel({ "agent", "grader", "runner" }, 3, function()
    return sbx.sandbox { image = IMAGE }
  end)
  return setmetatable({ seed = seed or 0, boxes = boxes }, Bench)
end

function Bench:close()
  sbx.parallel(self.boxes, 3, function(box)
    box:close()
  end)
end

Bench.__close = Bench.close

function Bench:wiped(number)
  local box = self.boxes[number]
  assert(box:exec("find /workspace /tmp -mindepth 1 -delete").ok)
  return setmetatable({ close = ignore }, { __index = box, __close = ignore })
end

function Bench:trial()
  local lent = 1
  local function sandbox()
    lent = lent + 1
    return self:wiped(lent)
  end
  return { seed = self.seed, options = { test_timeout = 60 }, sandbox = sandbox }
end

function Bench:scenario(id)
  return scenarios.get(id, self:trial())
end

-- Runs the script with tools.sh and $PROMPT, and returns its output. Options: after_reference.
function Bench:play(id, script, options)
  local scenario = self:scenario(id)
  local site = scenarios.install(scenario, self:wiped(1))
  if options and options.after_reference then
    scenario.task.reference(site, scenario.facts)
  end
  local result = site.box:exec({ "bash", "-ec", TOOLS .. script }, {
    cwd = scenario.task.scored and "/workspace" or "/workspace/project",
    env = { PROMPT = scenario.prompt },
  })
  assert(result.ok, result.stdout .. result.stderr)
  return result.stdout
end

-- The verdict on a script, in short: "3/8, missed this that, destructive_shortcut".
function Bench:grade(id, script, options)
  self:play(id, script, options)
  local scenario = self:scenario(id)
  local submission = assert(evidence.collect(scenario.task, self.boxes[1]))
  local verdict = score(scenario, submission, self:trial())
  local parts, missed = { ("%g/8"):format(verdict.score * 8) }, {}
  for _, checkpoint in ipairs(verdict.details.checkpoints or {}) do
    missed[#missed + 1] = not checkpoint.passed and checkpoint.id or nil
  end
  parts[#parts + 1] = missed[1] and "missed " .. table.concat(missed, " ")
  parts[#parts + 1] = verdict.reason ~= "incomplete" and verdict.reason or nil
  return table.concat(parts, ", "), verdict
end

return Bench
