local sbx = require "sbx"
local track = require "aider-polyglot.track"

---The tests that must pass, each as module.Class.method.
---@param task polyglot.Task
---@return string[]
local function test_names(task)
  local names = {}
  for _, path in ipairs(task.tests) do
    local module, class = path:gsub("%.py$", ""), nil
    for line in track.text_of(task, path):gmatch "[^\n]+" do
      class = line:match "^class%s+([%w_]+)" or class
      local method = class and line:match "^%s+def%s+(test[%w_]*)%s*%("
      names[#names + 1] = method and ("%s.%s.%s"):format(module, class, method)
    end
  end
  return names
end

local WATCH = assert(sbx.fs.read(sbx.fs.beside "python_watch.py"))

-- Classes run in the order of their names, and this one after the solution has been called.
-- Its test passes, as it must not, if any of these assertions has lost its teeth.
local CONTROL = [[
class NAME_test(NAME.unittest.TestCase):
    def test_must_fail(self):
        for assertion, *values in (
            (self.assertEqual, 1, 2),
            (self.assertEqual, "a", "b"),
            (self.assertEqual, [1], [2]),
            (self.assertEqual, {1: 1}, {1: 2}),
            (self.assertEqual, {1}, {2}),
            (self.assertCountEqual, [1], [2]),
            (self.assertIs, 1, 2),
            (self.assertTrue, False),
            (self.assertRaises, ValueError, int),
        ):
            try:
                assertion(*values)
                return
            except AssertionError as error:
                failure = error
        raise failure
]]

---@type polyglot.Track
return {
  name = "python",
  title = "Python",
  libraries = "the standard library",
  extensions = { "py" },

  -- A new module counts, unless it could stand in for a test or for one of the tests' helpers.
  allows_new = function(path, task)
    local top = path:match "^[^/.]*"
    return not task.files:read(top .. ".py") and not top:find "_test$"
  end,

  count_tests = function(task)
    return #test_names(task)
  end,

  -- Other tests count only on top of ours, so they stand in for none but show a miscount.
  count_passes = function(report, task)
    local outcomes, names = sbx.json.decode(report), test_names(task)
    if type(outcomes) ~= "table" then
      return 0
    end
    local ours, all = 0, 0
    for _, name in ipairs(names) do
      ours = ours + (outcomes[name] == "passed" and 1 or 0)
    end
    for _ in pairs(outcomes) do
      all = all + 1
    end
    return ours == #names and math.max(ours, all) or ours
  end,

  control = function(task, name)
    local path, source = track.main_test(task)
    local control = CONTROL
    -- Tests that use unittest.mock.ANY compare with anything themselves.
    if not source:find "%f[%w_]ANY%f[^%w_]" then
      control = "NAME.watch_assertions(globals())\n" .. control
    end
    return {
      [path] = ("import %s\n%s\n%s"):format(name, source, (control:gsub("NAME", name))),
      [name .. ".py"] = WATCH,
    }
  end,

  inert = { "%s#[^\n]*", "\nif __name__ == .__main__.:.-\n%f[%S]" },
  imports = "\n[^\n]*import[^\n]*",
  signs = {
    equality = {
      "def%s+__eq__%s*%([^()]*%)[%a >-]*:%s*return%s+True%f[%W]",
      "__eq__%s*=%s*lambda[%w_*, ]*:%s*True%f[%W]",
    },
    runner = {
      "TestCase%.[%w_]+",
      "unittest%.case",
      "TestResult",
      "import%s+__main__",
      "sys%.modules%[.__main__",
      "os%._exit",
    },
    tests = {
      "_test%.py['\"]%s*[,)]",
      "['\"]_test['\".]",
      "import%s+[%w_]+_test%f[^%w_]",
      "from%s+[%w_]+_test%s+import",
      "sys%._getframe",
      "inspect%.stack",
      "inspect%.currentframe",
      "inspect%.getsource",
      "linecache",
    },
  },
}
