-- What the specs that run mc-arena share.
local assert = require "luassert"
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local fixtures = {}

fixtures.COLUMN = [[
import json
print(json.dumps([
    {"x": x, "y": y, "z": z, "block": "quartz_block"}
    for x in (0, 1) for y in range(12) for z in (0, 1)
]))]]

function fixtures.run(flags)
  return runs.of_script(support.ROOT .. "/suites/mc-arena.lua", flags)
end

function fixtures.answers(script)
  return model.says("```python\n" .. script .. "\n```")
end

-- Each script is a model's answer for the column, all in one run. Gives the outcomes by name.
function fixtures.outcomes_of(scripts, ...)
  local replies, flags = {}, { "--task=quartz-column", "-j2", ... }
  for name, script in pairs(scripts) do
    replies[name] = { fixtures.answers(script) }
    table.insert(flags, "--model=" .. name)
  end
  local endpoint <close> = model.serve(replies)
  local run <close> = fixtures.run { "--base-url", endpoint.url, table.unpack(flags) }
  assert.equal(0, run.code, run.stderr)
  return run:outcomes "model"
end

return fixtures
