-- Our verdicts beside those of the official swebench package, which `./dev test --full` installs.
local Log = require "swe-bench.log"
local fixtures = require "suites.swe_bench"
local grading = require "swe-bench.grading"
local parsers = require "swe-bench.parsers"
local sbx = require "sbx"
local support = require "support"

local PYTHON = assert(os.getenv "SBX_TEST_SWEBENCH_PYTHON", "run this with ./dev test --full")
local LOGS = 10000

local JUDGE = [=[
import json, sys
from swebench.harness.grading import get_eval_report
from swebench.harness.utils import get_predictions_from_file, make_test_spec
spec = make_test_spec({"version": "1", **json.load(sys.stdin)})
[prediction] = get_predictions_from_file(sys.argv[1], "", "")
report = get_eval_report(spec, prediction, sys.argv[2], True)[prediction["instance_id"]]
print(json.dumps({"script": spec.eval_script, "resolved": report["resolved"]}))]=]

local function python(arguments, stdin)
  local result = sbx.host.exec({ PYTHON, table.unpack(arguments) }, { stdin = stdin })
  assert(result.ok, result.stderr)
  return result.stdout
end

describe("swe-bench and the official grader", function()
  it("agree on every status and verdict, in logs made of the parsers' quirks", function()
    local folder <close> = support.folder()
    local names = require("sbx.util.text").sorted_keys(parsers)
    -- Django's has the most rules by far, and only one name.
    for _ = 1, 5 do
      table.insert(names, "parse_log_django")
    end
    local seed = os.getenv "SBX_TEST_SEED" or "1"
    local cases = python {
      "tests/suites/slow/swe_bench_logs.py",
      folder.path,
      tostring(LOGS),
      seed,
      table.unpack(names),
    }

    local count, seen = 0, {}
    for line in cases:gmatch "[^\n]+" do
      local case = assert(sbx.json.decode(line))
      local log, parser = Log.new(case.row.log_parser), case.row.log_parser
      for log_line in io.lines(case.path) do
        log:add(log_line)
      end
      local context = ("%s on %q"):format(parser, sbx.fs.read(case.path))
      local reason, failures = log:judge(case.row)
      assert.same(case.statuses, log:defect() and {} or log:statuses().by_name, context)
      assert.equal(case.report.resolved, not reason, context)
      for list, failed in pairs(failures or {}) do
        assert.same(case.report.tests_status[list].failure, failed, context)
      end
      count, seen[parser .. " " .. (reason or "resolved")] = count + 1, true
    end
    assert.equal(LOGS, count)
    for parser in pairs(parsers) do
      for _, ending in ipairs {
        "resolved",
        "fail_to_pass_failed",
        "pass_to_pass_failed",
        "tests_not_run",
      } do
        assert.is_true(seen[parser .. " " .. ending], parser .. " " .. ending)
      end
    end
  end)

  for agent, resolved in pairs { oracle = true, noop = false } do
    it("agree on the script, the predictions and the log of a run of " .. agent, function()
      local row = fixtures.instance "a"
      local run <close> = fixtures.run({ row }, { "--agent", agent })
      local log = ("%s/%s/test_output.txt"):format(run.path, run:result().folder)
      local arguments = { "-c", JUDGE, run.path .. "/outputs/predictions.jsonl", log }
      local official = assert(sbx.json.decode(python(arguments, sbx.json.encode(row))))
      assert.same({ resolved, resolved }, { official.resolved, run:result().score == 1 })
      assert.equal(official.script, grading.with_exit_code(row.eval_script))
    end)
  end
end)
