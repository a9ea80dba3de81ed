-- What the swe-bench specs share: instances of a small project, and ways to run them.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local fixtures = {}

fixtures.SUITE = support.ROOT .. "/suites/swe-bench.lua"
fixtures.RECIPE = { dockerfile = "tests/suites/swe_bench/Dockerfile", context = { "project.sh" } }
fixtures.SOLVE = "sed -i 's/price + count/price * count/' shop/__init__.py"

fixtures.FIX = [[
diff --git a/shop/__init__.py b/shop/__init__.py
--- a/shop/__init__.py
+++ b/shop/__init__.py
@@ -1,2 +1,2 @@
 def total(price, count):
-    return price + count
+    return price * count
]]

local HIDDEN = [[
diff --git a/tests/test_many.py b/tests/test_many.py
new file mode 100644
--- /dev/null
+++ b/tests/test_many.py
@@ -0,0 +1,3 @@
+from shop import total
+def test_three():
+    assert total(5, 3) == 15
]]

local SCRIPT = [[
#!/bin/bash
set -uxo pipefail
source /opt/miniconda3/bin/activate
conda activate testbed
cd /testbed
%s
git checkout %s tests/test_total.py
git apply -v - <<'EOF_114329324912'
%s
EOF_114329324912
: '>>>>> Start Test Output'
python -m pytest -rA tests/test_total.py tests/test_many.py
: '>>>>> End Test Output'
]]

-- A row that loads, and has no image.
function fixtures.row(id, fields)
  local row = {
    instance_id = id,
    repo = "example/shop",
    base_commit = ("0"):rep(40),
    problem_statement = "Three things at 5 each come to 8.",
    patch = fixtures.FIX,
    test_patch = HIDDEN,
    FAIL_TO_PASS = '["tests/test_many.py::test_three"]',
    PASS_TO_PASS = { "tests/test_total.py::test_two" },
    image = "sbx-lua/absent:1",
    eval_script = SCRIPT,
    log_parser = "parse_log_pytest",
    eval_type = "pass_and_fail",
  }
  for name, value in pairs(fields or {}) do
    row[name] = value
  end
  return row
end

local image, base_commit

-- A row that runs. Its script has `install` where the real ones install the project.
function fixtures.instance(id, install, hidden)
  if not image then
    image = sbx.image(fixtures.RECIPE)
    local box <close> = sbx.sandbox { image = image }
    base_commit = box:exec("git -C /testbed rev-parse HEAD").stdout:match "%x+"
  end
  return fixtures.row(id, {
    image = image.name,
    base_commit = base_commit,
    test_patch = hidden,
    eval_script = SCRIPT:format(install or "", base_commit, hidden or HIDDEN),
  })
end

function fixtures.jsonl(records)
  local lines = {}
  for position, record in ipairs(records) do
    lines[position] = sbx.json.encode(record) .. "\n"
  end
  return table.concat(lines)
end

-- Runs the suite on these rows, in a folder that has the files too.
function fixtures.run(rows, flags, files)
  files = files or {}
  files["rows.jsonl"] = fixtures.jsonl(rows)
  local arguments = { "--data=rows.jsonl", "--cpus=1", "--memory=1g", table.unpack(flags or {}) }
  return runs.of_script(fixtures.SUITE, arguments, { files = files })
end

-- Each command is the whole work of one model. Gives the run.
function fixtures.play(commands, flags)
  local arguments, scripts = { "-j3", table.unpack(flags or {}) }, {}
  for name, command in pairs(commands) do
    scripts[name] = { model.runs(command), model.says "Done." }
    table.insert(arguments, "--model=" .. name)
  end
  local endpoint <close> = model.serve(scripts)
  table.insert(arguments, "--base-url=" .. endpoint.url)
  return fixtures.run({ fixtures.instance "shop-1" }, arguments)
end

return fixtures
