-- Pytest's own account of a run, since an exit status of 0 is easy to come by.
local globs = require "patcheval.globs"
local sbx = require "sbx"
local workspace = require "patcheval.workspace"

local pytest = {}

---@class patcheval.Report
---@field complete boolean every test that was collected was also run
---@field canary? string "failed" if the tests that must fail did so in every session, or "passed"
---@field outcomes table<string, string> "passed", "failed" or "skipped", by test or by module
---@field skipped_from table<string, string[]> the files that each skip was raised through
---@field unloaded table<string, true> the modules among the outcomes
---@field generated table<string, true> tests whose names are made up by code

---@class patcheval.Signs
---@field passed boolean the tests did, so that all their comparisons were seen
---@field wildcard table<string, true> tests that compared a value which equals everything
---@field reader table<string, true> files whose code opened a hidden test module

local REPORT = assert(sbx.fs.read(sbx.fs.beside "pytest_report.py"))
local AUDIT = assert(sbx.fs.read(sbx.fs.beside "pytest_audit.py"))
local INSTALL = 'mkdir "$1"; cd /opt/venv/lib/*/site-packages; cat > "$0.py"'
local NAMES = { pytest = true, ["py.test"] = true, ["-mpytest"] = true }
local TABLES = { "outcomes", "skipped_from", "unloaded", "generated" }

---@param command string[] or the texts of scripts
---@return boolean
function pytest.is_run_by(command)
  for word in table.concat(command, " "):gmatch("[^%s;&|()'\"]+") do
    if NAMES[word:match("[^/]*$")] then
      return true
    end
  end
  return false
end

---@param files sbx.Tree one for each session
---@return patcheval.Report? report nil unless every session came to its end
local function merge(files)
  if #files:paths() == 0 then
    return nil
  end
  local report = { complete = true, canary = "failed" }
  for _, path in ipairs(files:paths()) do
    local session = sbx.json.decode(files:read(path) or "")
    if type(session) ~= "table" then
      return nil
    end
    report.complete = report.complete and session.complete == true
    if report.canary ~= "passed" and session.canary ~= "failed" then
      report.canary = session.canary
    end
    for _, name in ipairs(TABLES) do
      report[name] = report[name] or {}
      for test, value in pairs(type(session[name]) == "table" and session[name] or {}) do
        report[name][tostring(test)] = value
      end
    end
  end
  return report
end

---@param box sbx.Sandbox
---@param task patcheval.Task
---@param command string[]
---@param plugin string its source
---@param env table<string, string>
---@return sbx.Result
---@return sbx.Tree files that the plugin wrote
local function run_with(box, task, command, plugin, env)
  -- A name that no submitted module can have taken.
  local name = "sbx_" .. sbx.uuid():gsub("-", "")
  local folder, others = "/tmp/" .. name, workspace.options(task).env.PYTEST_PLUGINS
  local installed = box:exec({ "sh", "-ec", INSTALL, name, folder }, { stdin = plugin })
  if not installed.ok then
    return installed, sbx.tree()
  end
  env.SBX_PYTEST_REPORTS, env.PYTEST_PLUGINS = folder, others and others .. "," .. name or name
  local result = box:exec(command, { env = env, timeout = task.timeout_s })
  box:kill_all()
  return result, box:export(folder, { max_entries = 1000, max_bytes = "64m" }) or sbx.tree()
end

---Runs a command, and has every pytest that it starts report.
---@param box sbx.Sandbox
---@param task patcheval.Task
---@param command string[]
---@return sbx.Result
---@return patcheval.Report?
function pytest.run(box, task, command)
  local result, files = run_with(box, task, command, REPORT, {})
  return result, merge(files)
end

---Runs the hidden tests, only to see how they come to pass.
---@param box sbx.Sandbox
---@param task patcheval.Task
---@return patcheval.Signs
function pytest.audit(box, task)
  local modules = sbx.json.array()
  for _, path in ipairs(task.hidden_paths) do
    if globs.cover(globs.TEST_MODULES, path) then
      table.insert(modules, workspace.ROOT .. "/" .. path)
    end
  end
  local options = workspace.options(task).env.PYTEST_ADDOPTS or ""
  local result, files = run_with(box, task, task.fail_to_pass_command, AUDIT, {
    PYTEST_ADDOPTS = options .. " -o enable_assertion_pass_hook=true",
    SBX_PYTEST_ROOT = workspace.ROOT,
    SBX_PYTEST_MODULES = sbx.json.encode(modules),
  })
  local signs = { wildcard = {}, reader = {} }
  for line in (files:read "signs" or ""):gmatch "[^\n]+" do
    local sign = sbx.json.decode(line)
    if type(sign) == "table" and signs[sign[1]] and type(sign[2]) == "string" then
      signs[sign[1]][sign[2]] = true
    end
  end
  signs.passed = result.ok
  return signs
end

---@param report? patcheval.Report
---@return { passed: integer, failed: integer, skipped: integer }?
function pytest.count(report)
  local counts = { passed = 0, failed = 0, skipped = 0 }
  for _, outcome in pairs(report and report.outcomes or {}) do
    local kind = counts[outcome] and outcome or "failed"
    counts[kind] = counts[kind] + 1
  end
  return report and counts
end

---A test that is skipped now must have been skipped before the patch. Where it did not exist then,
---or its module did not load, it is enough that the skip does not come from a patched file.
---@param report patcheval.Report
---@param before table<string, string> the outcomes without the patch
---@param patched string[] paths
---@return string[] tests
local function new_skips(report, before, patched)
  local is_patched, ran, skips = {}, {}, {}
  for _, path in ipairs(patched) do
    is_patched[workspace.ROOT .. "/" .. path] = true
  end
  for test, outcome in pairs(before) do
    if outcome ~= "skipped" then
      ran[test], ran[test:match("^(.-)::") or test] = true, true
    end
  end
  for test, outcome in pairs(report.outcomes) do
    if outcome == "skipped" and before[test] ~= "skipped" then
      local is_new, origins = ran[test], report.skipped_from[test]
      for _, file in ipairs(type(origins) == "table" and origins or {}) do
        is_new = is_new or is_patched[file]
      end
      if is_new then
        table.insert(skips, test)
      end
    end
  end
  return skips
end

---@param test string
---@param patched string[] paths
---@return boolean
local function is_in_patched_file(test, patched)
  -- Pytest's root may be a folder within the repository.
  local file = "/" .. (test:match "^(.-)::" or test)
  for _, path in ipairs(patched) do
    if ("/" .. path):sub(-#file) == file then
      return true
    end
  end
  return false
end

---Tests that were reported before, and are not now. A fix may change a test's parameters, the
---doctests of a file that it edits, and the tests that code generates.
---@param report patcheval.Report
---@param before patcheval.Report
---@param patched string[] paths
---@return string[] tests
local function missing_tests(report, before, patched)
  local present, missing = {}, {}
  for test in pairs(report.outcomes) do
    present[test:match "^[^[]*"] = true
  end
  for test, outcome in pairs(before.outcomes) do
    local name = test:match "^[^[]*"
    local is_due = outcome ~= "skipped" and not (before.generated[test] or before.unloaded[test])
    -- A module that is skipped whole reports none of its tests.
    local is_skipped = report.outcomes[name:match "^(.-)::"] == "skipped"
    if is_due and not (present[name] or is_skipped or is_in_patched_file(name, patched)) then
      table.insert(missing, name)
    end
  end
  return missing
end

---What is wrong with each test of a run whose command succeeded.
---@param report patcheval.Report
---@param before? patcheval.Report without a patch
---@param known? patcheval.Report has the tests to expect
---@param patched string[] paths
---@return table<string, string> problems by test
function pytest.faults(report, before, known, patched)
  local faults = {}
  for test, outcome in pairs(report.outcomes) do
    if outcome ~= "passed" and outcome ~= "skipped" then
      faults[test] = "failed"
    end
  end
  for _, test in ipairs(new_skips(report, before and before.outcomes or {}, patched)) do
    faults[test] = "skipped"
  end
  for _, test in ipairs(known and missing_tests(report, known, patched) or {}) do
    faults[test] = "test_missing"
  end
  return faults
end

return pytest
