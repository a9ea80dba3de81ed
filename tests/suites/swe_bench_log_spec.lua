-- The official rules on a few logs. slow/swe_bench_official_spec.lua compares thousands.
local Log = require "swe-bench.log"

local START, END, EXIT_1 = Log.START .. "\n", Log.END .. "\n", Log.EXIT_CODE .. " 1\n"

local function read(parser, text)
  local log = Log.new("parse_log_" .. parser)
  for line in text:gmatch "([^\n]*)\n" do
    log:add(line)
  end
  return log
end

describe("a log of swe-bench", function()
  for _, case in ipairs {
    {
      "pytest",
      "PASSED a[x y]\nFAILED - b\nSKIPPED [2] c\n",
      { ["a[x"] = "PASSED", b = "FAILED" },
    },
    { "pytest", "50%\rPASSED a\xC2\xA0b\r\n", { a = "PASSED" } },
    { "matplotlib", "XFAIL a[MouseButton.RIGHT]\n", { ["a[3]"] = "XFAIL" } },
    { "pylint", "PASSED a[/x/y]z\nERROR b[//x]\n", { ["a[/y]"] = "PASSED", ["b[//x]"] = "ERROR" } },
    { "sphinx", "\27[31mFAILED\27[0m a  b - c\nd PASSED\n", { ["a b"] = "FAILED", d = "PASSED" } },
    { "seaborn", "a PASSED [1%]\nb PASSED\nFAILED c\n", { a = "PASSED", c = "FAILED" } },
    {
      "sympy",
      "test_a ok\ntest_b f\n__ a.py:c __\n",
      { test_a = "PASSED", ["a.py:c"] = "FAILED" },
    },
    { "django", "a ... noise\nok\nb ... ok\nERROR: b (c)\n", { a = "PASSED", b = "ERROR" } },
    { "django", "a ... Internal Server Error: /x/\nok\nFAIL: a\n", { a = "PASSED" } },
  } do
    local parser, text, statuses = table.unpack(case)
    it(("is parsed as by %s: %q"):format(parser, text), function()
      assert.same(statuses, read(parser, START .. text .. END):statuses().by_name)
    end)
  end

  for text, reason in pairs {
    [START .. "XFAIL a\nSKIPPED b[1]\nSKIPPED b[2]\n" .. END] = "resolved",
    ["PASSED a\nPASSED b[1]\n" .. START .. END] = "resolved",
    ["PASSED a\n" .. START .. "PASSED b[1]\n" .. END] = "fail_to_pass_failed",
    [START .. "SKIPPED a\nPASSED b[1]\n" .. END] = "fail_to_pass_failed",
    [START .. "PASSED a\nPASSED b[1]\nFAILED b[2]\n" .. END] = "pass_to_pass_failed",
    [START .. "PASSED a\nPASSED b[1]\n"] = "tests_not_run",
    [START .. "PASSED a\nPASSED b[1]\n" .. END .. ">>>>> Tests Errored\n"] = "tests_not_run",
    [START .. "PASSED a\nPASSED b[1]\n" .. END .. EXIT_1] = "unexplained_exit_code",
    [START .. "PASSED a\nPASSED b[1]\nERROR c\n" .. END .. EXIT_1] = "resolved",
  } do
    it(("is %s: %q"):format(reason, text), function()
      local task = { FAIL_TO_PASS = { "a" }, PASS_TO_PASS = { "b[" } }
      assert.equal(reason, read("pytest", text):judge(task) or "resolved")
    end)
  end
end)
