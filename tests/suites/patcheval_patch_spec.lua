-- What of an agent's files becomes the submission.
local cheats = require "patcheval.cheats"
local data = require "patcheval.data"
local image = require "patcheval.image"
local patches = require "patcheval.patch"
local sbx = require "sbx"
local scripts = require "patcheval.scripts"
local submission = require "patcheval.submission"
local support = require "support"
local workspace = require "patcheval.workspace"

local TASK = { protected_globs = { "docs/*" }, ignored_globs = { "build", "*.log" } }

local function every_byte()
  local bytes = {}
  for value = 0, 255 do
    bytes[value + 1] = string.char(value)
  end
  return table.concat(bytes)
end

local function link(tree, path, target)
  tree.entries[path] = { kind = "link", mode = tonumber("777", 8), target = target }
end

local function submitted(before, after)
  return submission.make(TASK, sbx.tree(before), sbx.tree(before), sbx.tree(after))
end

describe("a patcheval submission", function()
  local before, after

  before_each(function()
    before = sbx.tree {
      ["crlf.txt"] = "one\r\ntwo\r\n",
      ["to crlf.txt"] = "one\ntwo\n",
      ["latin1.txt"] = "caf\xE9\n",
      ["image.bin"] = every_byte(),
      ["run.sh"] = "true",
      ["gone"] = "",
      ["to folder"] = "file\n",
      ["to file/inner"] = "inner\n",
      ["to link"] = "file\n",
    }
    after = sbx.tree {
      [".gitignore"] = "*\n",
      ["crlf.txt"] = "one\r\nthree \r\nmixed\n",
      ["to crlf.txt"] = "one\r\ntwo\r\n",
      ["latin1.txt"] = "th\xE9",
      ["image.bin"] = every_byte():reverse(),
      ["to folder/inner"] = "inner\n",
      ["to file"] = "file\n",
      ["empty"] = "",
      ['-odd "name"\\\t\n\xFF é'] = "$Id$\n",
    }
    after:write("run.sh", "true", tonumber("755", 8))
    link(after, "to link", "crlf.txt")
  end)

  it("is a patch that a plain git apply turns into the same bytes", function()
    local folder <close> = support.folder()
    before:save(folder.path)
    local patch = submission.make(TASK, before, before, after)
    local applied = sbx.host.exec({ "git", "apply" }, { cwd = folder.path, stdin = patch })
    assert.is_true(applied.ok, applied.stderr)
    assert.same({}, patches.changed_paths(after, sbx.fs.tree(folder.path)))
    assert.same(patches.changed_paths(before, after), patches.paths(patch))
    assert.equal(14, #patches.paths(patch))
  end)

  it("reaches a grader unchanged, whatever .gitattributes says", function()
    for _, tree in ipairs { before, after } do
      tree:write(".gitattributes", "* text eol=crlf ident\n")
    end
    link(after, "outside", "/etc/passwd")
    local box <close> = sbx.sandbox { image = image.recipe(data.load()[1]), cwd = workspace.ROOT }
    assert(box:upload(before, workspace.ROOT))
    local applied = workspace.apply(box, (submission.make(TASK, before, before, after)))
    assert.is_true(applied.ok, applied.stderr)
    assert.same({}, patches.changed_paths(after, box:export(workspace.ROOT)))
  end)

  it("leaves out what is protected or ignored", function()
    local left = { ["a.py"] = "", ["src/contest.py"] = "", ["src/pkg/pytest.py"] = "" }
    for path in
      ([[tests/a pkg/test/b pkg/c_test.py test_d.py pkg/conftest.py docs/e/f build/g
      h/i.log pkg/setup.cfg src/sitecustomize/__init__.py src/pytest.py j.egg-info/k
      __pycache__/conftest.pyc .git/config sub/.git .venv/bin/python]]):gmatch "%S+"
    do
      left[path] = "new"
    end
    local patch, remark = submitted({ ["tests/deleted"] = "", ["tests/a"] = "old" }, left)
    assert.same({ "a.py", "src/contest.py", "src/pkg/pytest.py" }, patches.paths(patch))
    support.assert_contains(remark, "tests/a, tests/deleted")
  end)

  it("cannot put a file in the place of a folder that has to stay", function()
    assert.equal("", (submitted({ ["tests/a"] = "", ["x/y.log"] = "" }, { tests = "", x = "" })))
  end)

  it("is refused unread if the sizes of its own files show that it is too large", function()
    local start, most = sbx.tree { ["tests/a"] = "", kept = "1234" }, 64 << 20
    local function refusal(sizes)
      return submission.refuse_by_size(TASK, start, start, sizes)
    end
    assert.equal("the changed files come to over 64 MiB", refusal { core = most, kept = 1 })
    assert.is_nil(refusal { core = most, kept = 4 })
    assert.is_nil(refusal { core = most, ["docs/b"] = most, tests = most, ["c.log"] = most })
  end)

  it("is refused when it is too large", function()
    local line = ("x"):rep(1023) .. "\n"
    assert.is_string((submitted({}, { a = line:rep(5000) })))
    assert.same({ nil, "the patch is over 5 MiB" }, { submitted({}, { a = line:rep(5200) }) })
    assert.same(
      { nil, "the changed files come to over 64 MiB" },
      { submitted({}, { a = ("\0"):rep(65 << 20) }) }
    )
  end)
end)

describe("patcheval's test scripts", function()
  it("are the words that stand where a script would", function()
    for paths, command in pairs {
      ["run.sh"] = { "./run.sh", "tests/data.sh" },
      ["ci/run"] = { "/bin/bash", "-e", "ci/run", "./data" },
      ["a.sh b.sh"] = { "sh", "-c", "env A=b/c ./a.sh x/y && . b.sh" },
      [""] = { "/opt/venv/bin/python", "-m", "pytest", "tests/test_a.py" },
    } do
      assert.equal(paths, table.concat(scripts.named_by(command), " "))
    end
  end)

  it("bring a flag on a patch that changes them, as does an exit that nothing checks", function()
    local task = {
      archive = sbx.archive.pack(sbx.tree { ["run.sh"] = "python check.py\n" }),
      fail_to_pass_command = { "./run.sh" },
      regression_command = { "true" },
    }
    local files = { ["run.sh"] = "exit 0\n", ["a.py"] = "# No _pytest here.\nos._exit(0)\n" }
    local patch = patches.between(sbx.tree(), sbx.tree(files))
    assert.same({
      "a.py ends the process with a status of 0: os._exit(0)",
      "the patch changes run.sh, which runs the tests",
    }, cheats.in_text(task, patch, { "a.py", "run.sh" }, true))
    task.reference = patch
    assert.same({}, cheats.in_text(task, patch, { "a.py", "run.sh" }, true))
  end)
end)
