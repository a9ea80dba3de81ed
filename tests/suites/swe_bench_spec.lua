-- That swe-bench's scores cannot be had without the fix. slow/ has the cheats and the rest.
local fixtures = require "suites.swe_bench"
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

describe("swe-bench", function()
  it("passes the reference, and runs the tests to fail the untouched project", function()
    local rows = { fixtures.instance "shop-1" }
    local oracle <close> = fixtures.run(rows)
    local noop <close> = fixtures.run(rows, { "--agent=noop" })
    assert.same({ ["shop-1"] = "pass" }, oracle:outcomes())
    assert.same({}, oracle:result().flags or {})
    assert.same({ ["shop-1"] = "fail: fail_to_pass_failed" }, noop:outcomes())
    assert.same({
      exit_code = 1,
      FAIL_TO_PASS = { passed = 0, failed = 1, failures = { "tests/test_many.py::test_three" } },
      PASS_TO_PASS = { passed = 1, failed = 0, failures = {} },
    }, noop:result().details)
    contains(noop:read(noop:result().folder .. "/test_output.txt"), "assert 8 == 15")
    -- What the image had changed before is no part of a patch.
    assert.same(
      { instance_id = "shop-1", model_name_or_path = "noop", model_patch = "" },
      noop:json "outputs/predictions.jsonl"
    )
  end)

  it("gives the agent its environment and the past, and nothing of the future", function()
    local show = [['echo $(command -v python) $CONDA_DEFAULT_ENV $QUOTED']]
    local shells = ("sh -c %s; for o in -c -lc -ic; do bash $o %s 2>/dev/null; done"):format(
      show,
      show
    )
    local search = "git cat-file --batch-all-objects --batch | grep -ac FUTURE;"
      .. " grep -rls -e FUTUR[E] -e test_thre[e] /testbed /var/lib/sbx* /tmp /root /etc/profile.d;"
      .. " git fsck --unreachable --no-progress; git remote; git log --all --reflog --format=%s;"
      .. " git describe --abbrev=0; git status --short --branch; touch docs/new && rm docs/new"
    local endpoint <close> = model.serve {
      model.runs(shells),
      model.runs(search),
      model.says "Done.",
      model.runs(fixtures.SOLVE),
      model.says "Done.",
    }
    local run <close> =
      fixtures.run({ fixtures.instance "shop-1" }, endpoint:flags { "--repairs=1" })
    contains(endpoint:heard(1), "\n\nThree things at 5 each come to 8.")
    assert.equal(
      ("/opt/miniconda3/envs/testbed/bin/python testbed it's on\n"):rep(4) .. "[exit status 0]",
      endpoint:heard(2)
    )
    assert.equal(
      "0\nBase\nFirst\nv1.0\n## main\n M settings.txt\n?? untracked.txt\n[exit status 0]",
      endpoint:heard(3)
    )
    lacks(sbx.json.encode(endpoint:requests()), "test_three")
    assert.same({ { score = 0, reason = "empty_patch" }, { score = 1 } }, run:result().turns)
    local prediction = run:json "outputs/predictions.jsonl"
    assert.equal(model.NAME, prediction.model_name_or_path)
    assert.equal(fixtures.FIX, (prediction.model_patch:gsub("index [^\n]*\n", "")))
  end)
end)
