local sbx = require "sbx"
local track = require "aider-polyglot.track"

---@type polyglot.Track
return {
  name = "go",
  title = "Go",
  libraries = "the standard library",
  extensions = { "go" },

  -- Where the example is itself a test, the exercise is to write the tests for given code. That
  -- code comes in numbered versions, of which only the last is right.
  prepare = function(task, exercise)
    local example = task.reference:read(task.solution[1]) or ""
    if example:find "\nfunc Test" then
      local variable = track.text_of(task, "*.go"):match 'os%.Getenv%("([%w_]+)"%)'
      local versions = track.count(table.concat(exercise:paths(), " "), "%f[%w]impl%d+%.go")
      task.variants = { variable = variable, count = versions }
      task.solution = task.tests
      task.reference = sbx.tree { [task.tests[1]] = example }
    end
  end,

  allows_new = function(path)
    return not path:find "/" and not path:find "_test%.go$"
  end,

  count_tests = function(task)
    local count = 0
    for _, path in ipairs(task.files:paths()) do
      local source = path:find "_test%.go$" and "\n" .. sbx.text.clean(task.files:read(path) or "")
        or ""
      local needs_tag = source:find "\n//go:build %w+%s*\n"
      count = count
        + (needs_tag and 0 or track.count(source, "\nfunc Test[%w_]*%(%w+ %*testing%.T%)"))
    end
    return task.variants and 1 or count
  end,

  count_passes = function(report)
    return track.count(report, "\22%-%-%- PASS: Test[%w_]* %(")
  end,

  control = track.appending 'func Test_NAME(t *testing.T) { t.Fatal("must fail") }',

  links_all = true,
  inert = track.C_COMMENTS,
  signs = {
    -- The tests are in the solution's package, where these names can be given a new meaning.
    equality = { "\n%l+%s+true%s*=", "\n%l+%s+false%s*=", "\nfunc%s+len%f[%W]" },
    runner = { "%-%-%- PASS", '"test%.run["=]', '"test%.skip["=]', "syscall%.Exit" },
    tests = { '_test%.go["`]' },
  },

  -- A solution can name the tests' tables, and submitted tests can ask which version is right.
  test_signs = function(task, code)
    if task.variants then
      return { 'env%("' .. task.variants.variable .. '"%)', "os%.LookupEnv", "os%.Environ" }
    end
    local patterns = {}
    for name in track.text_of(task, "*_test.go"):gmatch "\nvar ([%w_]*[Tt]est[%w_]*) = %[%]" do
      -- A demo may have a table of its own by that name.
      if not code:find("%f[%w_]" .. name .. "%s*:=") then
        patterns[#patterns + 1] = "range%s+" .. name .. "%f[^%w_]"
      end
    end
    return patterns
  end,
}
