-- The paths whose changes are no part of a submission.
local sbx = require "sbx"

local globs = {}

---@param names string separated by spaces
---@param ... string the folders to look for them in
---@return string[]
local function named(names, ...)
  local list = {}
  for name in names:gmatch("%S+") do
    for _, folder in ipairs { ... } do
      table.insert(list, folder .. name)
    end
  end
  return list
end

---@param ... string[]
---@return string[]
local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

globs.TEST_MODULES = named("test_*.py *_test.py", "", "*/")

-- The public format's own.
local TESTS = joined(globs.TEST_MODULES, named("tests/* test/* conftest.py", "", "*/"))

-- What pytest or Python obeys without a test importing it, and what could stand in for a runner.
local RUNNER = joined(
  named("pytest.ini .pytest.ini pytest.toml .pytest.toml", "", "*/"),
  named("pyproject.toml setup.cfg tox.ini", "", "*/"),
  named("sitecustomize sitecustomize.* usercustomize usercustomize.*", "", "*/"),
  named("pytest pytest.py _pytest _pytest.py pluggy pluggy.py unittest unittest.py", "", "src/"),
  named("*.dist-info *.egg-info", "")
)

local LITTER = joined(
  named(".git .venv __pycache__ *.pyc .pytest_cache .mypy_cache .ruff_cache", "", "*/"),
  named(".hypothesis .tox .nox .coverage .coverage.* htmlcov", "", "*/")
)

---@param task { protected_globs: string[] }
---@return string[] globs of what stays as the task has it
function globs.protected(task)
  return joined(TESTS, RUNNER, task.protected_globs)
end

---@param task { ignored_globs?: string[] }
---@return string[] globs of what is not even looked at
function globs.ignored(task)
  return joined(LITTER, task.ignored_globs or {})
end

---Whether a glob matches the path, or a folder that it is in.
---@param list string[]
---@param path string
---@return boolean
function globs.cover(list, path)
  for _, glob in ipairs(list) do
    if sbx.text.matches(glob, path) then
      return true
    end
  end
  local parent = path:match("^(.*)/")
  return parent ~= nil and globs.cover(list, parent)
end

return globs
