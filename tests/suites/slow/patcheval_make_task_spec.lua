-- Making patcheval tasks from a repository's commits.
local data = require "patcheval.data"
local fixtures = require "suites.patcheval.fixtures"
local git = require "patcheval.git"
local history = require "patcheval.maker.history"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

support.pass_arguments_as_typed()

describe("make-task", function()
  local draft = fixtures.draft "any"
  local folder, repository

  local function commit(patch)
    assert(git.run(repository, { "apply", "--allow-empty" }, patch))
    assert(git.run(repository, { "add", "--all" }))
    local identity = { "-c", "user.name=Test", "-c", "user.email=test@example.com" }
    assert(git.run(repository, table.move({ "commit", "-m", "Work" }, 1, 3, 5, identity)))
  end

  local function make(...)
    return support.sbx_lua({
      "patcheval/make-task",
      "--repository=lab/split",
      "--commit=HEAD",
      "--issue=issue.md",
      "--out=tasks",
      "--from=" .. support.BASE.from,
      ...,
    }, { cwd = folder.path })
  end

  local function assert_refused(message, ...)
    local made = make(...)
    assert.equal(2, made.code, made.stderr)
    contains(made.stderr, message)
    assert.is_nil(sbx.fs.kind(folder.path .. "/tasks"))
  end

  before_each(function()
    folder = support.folder {
      ["issue.md"] = "\u{FEFF}# Lost cents\r\n\r\nThey go\r\nmissing.\r\n",
      ["long.md"] = ("x"):rep((1 << 20) + 1),
      ["title.md"] = "Lost cents\n",
    }
    repository = folder.path .. "/lab/split"
    sbx.fs.make_folder(repository)
    draft.source:save(repository)
    assert(git.run(repository, { "init" }))
    commit ""
  end)

  after_each(function()
    local _ <close> = folder
  end)

  it("proves a task, and adds it to a dataset that a run can use", function()
    commit(draft.reference .. draft.hidden)
    local out = folder.path .. "/tasks"
    fixtures.pack(fixtures.draft "earlier"):save(out)
    local made = make("--id", "cents")
    assert.equal("Added cents to tasks\n", made.stdout, made.stderr)
    contains(made.stderr, "the hidden tests fail before the fix (1 passed, 2 failed")

    local task = data.load(out)[2]
    assert.same(
      { "lab/split", "Lost cents", "They go\nmissing.", { "tests/test_remainders.py" } },
      { task.repository, task.issue_title, task.issue_body, task.hidden_paths }
    )
    support.assert_lacks(task.reference, "test_remainders")
    local run <close> = fixtures.run { "--data", out, "--task=cents" }
    assert.same({ cents = "pass" }, run:outcomes())
    contains(make("--id", "cents").stderr, "already has a task 'cents'")
  end)

  it("writes nothing unless all four claims hold", function()
    commit(draft.reference .. draft.hidden)
    local function refutes(claim, fail_to_pass, regression)
      assert_refused(
        "not so that " .. claim,
        "--fail-to-pass",
        fail_to_pass,
        "--regression",
        regression
      )
    end
    local is_fixed = "grep -q by_loss split/shares.py"
    refutes("the hidden tests fail before", "true", "true")
    refutes("the old tests pass before", is_fixed, is_fixed)
    refutes("the hidden tests pass after", "false", "true")
    refutes(
      "the old tests pass after",
      is_fixed,
      '["grep", "-q", "name: round", "split/shares.py"]'
    )
  end)

  it("does not take tests that cannot start for tests that fail", function()
    commit(draft.reference .. draft.hidden)
    for command, cause in pairs {
      ["python -m pytest --no-such-flag"] = "pytest refuses its arguments",
      ["python -m pytest tests/test_absent.py"] = "pytest refuses its arguments",
      ["python -m pytest -k absent"] = "pytest finds no tests",
      ["python -m nose"] = "their runner is not installed",
      ["nosetests"] = "a program is missing",
    } do
      local made = make("--fail-to-pass", command)
      assert.equal(2, made.code, made.stderr)
      contains(made.stderr, "the hidden tests cannot start, since " .. cause)
      support.assert_lacks(made.stderr, "Proved")
    end
  end)

  it("says what is wrong with a commit or a flag", function()
    assert_refused "has no parent"
    commit(draft.reference)
    assert_refused "changes no tests"
    commit(draft.hidden)
    assert_refused "there is nothing to fix"
    assert_refused("has no commit 'absent'", "--commit=absent")
    assert_refused("cannot clone absent", "--repository=absent")
    assert_refused("needs a title on its first line, and the text", "--issue=title.md")
    assert_refused("long.md is over the limit of 1048576 bytes", "--issue=long.md")
    assert_refused("no shell reads this", "--setup=make && make install")
    assert_refused("there is no flag '--tests'", "--tests=a")
    assert_refused("--id needs a value", "--id")
  end)

  it("takes files as they were committed, whatever their attributes", function()
    sbx.fs.write(repository .. "/.gitattributes", "tests export-ignore\n*.py eol=crlf\n")
    commit ""
    local _, _, files = history.around(repository, "HEAD")
    assert.equal(draft.source:read "tests/test_split.py", files:read "tests/test_split.py")
  end)
end)
