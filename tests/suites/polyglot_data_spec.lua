-- How aider-polyglot reads and fetches its exercises.
local dataset = require "aider-polyglot.dataset"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local SUITE = support.ROOT .. "/suites/aider-polyglot.lua"
local DATA = support.ROOT .. "/tests/suites/fixtures/polyglot"
local SHOUT = "python/exercises/practice/shout/"

-- The fixture's files, with those of one exercise replaced, or removed by false.
local function checkout(changes)
  local tree, files = assert(sbx.fs.tree(DATA)), {}
  for _, path in ipairs(tree:paths()) do
    files[path] = tree:read(path)
  end
  for path, content in pairs(changes) do
    files[SHOUT .. path] = content or nil
  end
  return files
end

local function config_with(example, test)
  local files =
    { solution = { "shout.py" }, test = { test or "shout_test.py" }, example = { example } }
  return { [".meta/config.json"] = sbx.json.encode { files = files } }
end

describe("a checkout", function()
  for message, changes in pairs {
    ["shout/.meta/config.json is missing"] = { [".meta/config.json"] = false },
    ["shout/.meta/config.json is not valid JSON"] = { [".meta/config.json"] = "{" },
    ["files.solution must list at least one file"] = { [".meta/config.json"] = "[]" },
    ["files.test names shout_test.py, which is not there"] = { ["shout_test.py"] = false },
    ["shout has no tests in shout_test.py"] = { ["shout_test.py"] = "" },
    ["files.test names .docs/hints.md, which is hidden"] = config_with(
      ".meta/example.py",
      ".docs/hints.md"
    ),
    ["shout/.docs/instructions.md is missing"] = { [".docs/instructions.md"] = false },
  } do
    it("is refused when " .. message, function()
      local run <close> = runs.of_script(SUITE, { "--data=." }, { files = checkout(changes) })
      run:assert_refused(message)
    end)
  end

  it("is refused when it is something else", function()
    local run <close> = runs.of_script(SUITE, { "--data=nowhere" })
    run:assert_refused("nowhere has no LANGUAGE/exercises", "--data must name a checkout")
  end)

  it("is refused when an exercise is too large", function()
    local folder <close> = support.folder(checkout {})
    assert(sbx.host.exec({ "truncate", "--size=65M", folder.path .. "/" .. SHOUT .. "large" }).ok)
    local failure = support.raised(dataset.load, folder.path)
    support.assert_contains(failure, "large takes the tree over its limit of 67108864 bytes")
  end)

  it("has its example hidden, wherever that is", function()
    local changes = config_with "answer.py"
    changes["answer.py"] = "the answer"
    local folder <close> = support.folder(checkout(changes))
    local task = dataset.load(folder.path)[1]
    assert.same({ "shout.py", "shout_test.py" }, task.files:paths())
    assert.equal("the answer", task.reference:read "shout.py")
  end)

  it("may have byte-order marks and CRLF", function()
    local files = checkout {}
    for path, content in pairs(files) do
      files[path] = "\u{FEFF}" .. content:gsub("\n", "\r\n")
    end
    local folder <close> = support.folder(files)
    local plain, saved = dataset.load(DATA)[1], dataset.load(folder.path)[1]
    assert.equal(plain.instructions, saved.instructions)
    assert.same(plain.expected_tests, saved.expected_tests)
    local run <close> = runs.of_script(SUITE, { "--data", folder.path, "--limit=1" })
    assert.same({ ["python/shout"] = "pass" }, run:outcomes())
  end)
end)

describe("a mirror", function()
  it("is asked for the pinned commit, which is then read from the cache", function()
    local COMMIT = "7e0611e77b54e2dea774cdc0aa00cf9f7ed6144f"
    local cache <close> = support.folder()
    local function list()
      local arguments = { SUITE, "--list", "--data=file://" .. cache.path .. "/absent" }
      return support.sbx_lua(arguments, { env = { XDG_CACHE_HOME = cache.path } })
    end
    local failed = list()
    assert.equal(2, failed.code)
    assert.matches(
      "at 7e0611e77b54.*cannot fetch file://.*name the clone with %-%-data",
      failed.stderr
    )

    local fetched = cache.path .. "/sbx-lua/datasets/" .. COMMIT
    sbx.fs.make_folder(fetched)
    sbx.fs.tree(DATA):save(fetched)
    support.assert_contains(list().stdout, "python/shout\n")
  end)
end)
