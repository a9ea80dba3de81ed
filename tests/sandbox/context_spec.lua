-- What a build's context holds, and when its files are read.
local Ignore = require "sbx.sandbox.image.ignore"
local core = require "sbx.core"
local recipes = require "sbx.sandbox.image.recipe"
local sbx = require "sbx"
local support = require "support"

local function load(context)
  return recipes.load({ dockerfile = "FROM scratch", context = context }, ".")
end

-- The first argument of each call that `action` makes to a function of the core.
local function calls_to(name, action)
  local real, given = core[name], {}
  core[name] = function(first, ...)
    table.insert(given, first)
    return real(first, ...)
  end
  local ok, failure = pcall(action)
  core[name] = real
  assert(ok, failure)
  return table.concat(given, "\n")
end

describe("a .dockerignore", function()
  local PATHS = "a.md|b/a.md|b/c/a.md|b/c/d|ab|é|#x|x y"

  it("leaves out what Docker's does", function()
    for rules, expected in pairs {
      ["*.md"] = "a.md",
      ["**/*.md"] = "a.md|b/a.md|b/c/a.md",
      ["**.md"] = "a.md|b/a.md|b/c/a.md",
      ["*/*.md"] = "b/a.md",
      ["b/**/a.md"] = "b/a.md|b/c/a.md",
      ["/b/c/"] = "b/c/a.md|b/c/d",
      ["./b/../ab"] = "ab",
      ["b\n!b/c\nb/c/d"] = "b/a.md|b/c/d",
      ["!a.md\n*.md"] = "a.md",
      ["**\n! **/*.md"] = "b/c/d|ab|é|#x|x y",
      ["?"] = "b/a.md|b/c/a.md|b/c/d|é",
      ["[^a-b]\n[a-c]b"] = "ab|é",
      ["#x\n\n  x y  "] = "x y",
      [" #x"] = "#x",
      ["a\\*\n."] = "",
      ["\u{FEFF}ab\r\na.md\r\n"] = "a.md|ab",
    } do
      local ignore, ignored = Ignore.parse(rules, ".dockerignore"), {}
      for path in PATHS:gmatch "[^|]+" do
        if ignore:ignores(path) then
          table.insert(ignored, path)
        end
      end
      assert.equal(expected, table.concat(ignored, "|"), rules)
    end
  end)

  it("is refused if it was saved in a way that would have it ignore nothing", function()
    for saved, expected in pairs { ["a\rb\r"] = "CR alone", ["\xFF\xFEa\0"] = "as UTF-8" } do
      support.assert_contains(support.raised(Ignore.parse, saved, ".dockerignore"), expected)
    end
  end)

  it(
    "filters a tree as it does a folder, and keeps what is ignored from being looked at",
    function()
      local files = {
        [".dockerignore"] = "huge\nsrc\n!src/keep\n!*.md",
        ["huge/inner/file"] = "",
        ["src/keep"] = "",
        ["src/other/file"] = "",
      }
      local folder <close> = support.folder(files)
      local looked_at = calls_to("status", function()
        assert.same({ ".dockerignore", "src/keep" }, load(folder.path).context.read():paths())
      end)
      support.assert_lacks(looked_at, "huge")
      support.assert_lacks(looked_at, "other")
      assert.equal(load(folder.path).fingerprint, load(sbx.fs.tree(folder.path)).fingerprint)
    end
  )
end)

describe("a context", function()
  local function settle(path)
    support.eventually(function()
      return core.status(path).stamp
    end)
  end

  it("is read once while its files stay as they are", function()
    local folder <close> = support.folder { file = "one" }
    settle(folder.path .. "/file")
    local first = load(folder.path)
    local read = calls_to("read_file", function()
      assert.equal(first.fingerprint, load(folder.path).fingerprint)
    end)
    assert.equal("", read)
    assert.equal("one", load(folder.path).context.read():read "file")
  end)

  it("follows every change, however quick, even one that restores the size and time", function()
    local folder <close> = support.folder()
    local path, seen = folder.path .. "/file", {}
    local function expect_new()
      local fingerprint = load(folder.path).fingerprint
      assert.is_nil(seen[fingerprint])
      seen[fingerprint] = true
    end
    for content = 100, 199 do
      sbx.fs.write(path, tostring(content))
      expect_new()
    end
    for _, change in ipairs {
      "cp -p file ../$0; echo 12 > file; touch -r ../$0 file; rm ../$0",
      "chmod +x file",
      "mv file other; ln -s other file",
      "mkdir empty",
    } do
      settle(path)
      load(folder.path)
      assert(sbx.host.exec({ "sh", "-ec", change, sbx.uuid() }, { cwd = folder.path }).ok)
      settle(path)
      expect_new()
    end
  end)

  it("is never built under the hash of what it was before", function()
    local folder <close> = support.folder { file = "one" }
    settle(folder.path .. "/file")
    local first, second = load(folder.path), load(folder.path)
    sbx.fs.write(folder.path .. "/file", "two")
    assert.equal("one", first.context.read():read "file")
    assert.equal("context_changed", support.raised(second.context.read).code)
  end)

  it("that is a tree has only its changed files hashed again", function()
    local tree = sbx.tree { same = "unchanged bytes", other = "one" }
    local first = load(tree).fingerprint
    tree.entries.other.data = "two"
    local hashed = calls_to("sha256", function()
      assert.not_equal(first, load(tree).fingerprint)
    end)
    support.assert_lacks(hashed, "unchanged bytes")
  end)

  it("has the fingerprint that the first release gave it", function()
    local folder <close> = support.folder { ["a/b/c"] = "c", d = "d" }
    local arrange = "chmod 700 d; ln -s b a/link; mkdir a/empty"
    assert(sbx.host.exec({ "sh", "-ec", arrange }, { cwd = folder.path }).ok)
    local context = { folder.path .. "/a", ["x/y"] = folder.path .. "/d" }
    assert.equal(
      "318750e6681fd5196d3c97dca121705ff574756400ecb2308563c89577bb8d59",
      load(context).fingerprint
    )
  end)
end)
