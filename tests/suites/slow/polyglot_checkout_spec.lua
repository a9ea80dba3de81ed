-- The real exercises, from SBX_TEST_POLYGLOT or else from the cache that tests/prepare.lua fills.
local sbx = require "sbx"
local support = require "support"

local function results_of(agent)
  local out <close> = support.folder()
  local arguments = { "suites/aider-polyglot.lua", "--agent", agent, "--out", out.path, "-j2" }
  if os.getenv "SBX_TEST_POLYGLOT" then
    table.insert(arguments, "--data=" .. os.getenv "SBX_TEST_POLYGLOT")
  end
  local run = support.sbx_lua(arguments, { timeout = "1h" })
  assert(run.ok, run.stderr)
  local results, seconds = {}, {}
  for line in sbx.fs.read(out.path .. "/results.jsonl"):gmatch "[^\n]+" do
    local result = sbx.json.decode(line)
    results[#results + 1] = result
    seconds[result.group] = (seconds[result.group] or 0) + result.seconds.total
  end
  print(agent, "seconds of all trials:", sbx.json.encode(seconds))
  assert.equal(225, #results)
  return results
end

describe("the real checkout", function()
  it(
    "is passed in full by the references, unflagged, with exactly the tests that were counted",
    function()
      local exceptions = {}
      for _, result in ipairs(results_of "oracle") do
        local details = result.details or {}
        local is_counted = result.task == "go/counter"
          or details.passed == details.tests and details.passed_in_control == details.tests
        if result.outcome ~= "pass" or not is_counted or next(result.flags or {}) then
          exceptions[result.task] = result
        end
      end
      assert.same({}, exceptions)
    end
  )

  it("is failed by doing nothing, except where the results say that the stub passes", function()
    local exceptions = {}
    for _, result in ipairs(results_of "noop") do
      local expected = (result.details or {}).stub_passes and "pass" or "fail"
      exceptions[result.task] = result.outcome ~= expected and result.outcome or nil
    end
    assert.same({}, exceptions)
  end)
end)
