-- Each language's rules, on exercises of our own. slow/ runs the toolchains on the real ones.
local dataset = require "aider-polyglot.dataset"
local grading = require "aider-polyglot.grading"
local sbx = require "sbx"
local support = require "support"

local function exercise(language, listed, files)
  files[".docs/instructions.md"] = "Do it."
  files[".meta/config.json"] = sbx.json.encode { files = listed }
  files[".articles/speed/snippet.txt"] = "an answer"
  local checkout = {}
  for path, content in pairs(files) do
    checkout[("%s/exercises/practice/sample/%s"):format(language, path)] = content
  end
  local folder <close> = support.folder(checkout)
  local task = dataset.load(folder.path, { language })[1]
  assert.falsy(table.concat(task.files:paths(), "\n"):find "%f[^\n%z]%.")
  return task
end

local function contents(tree)
  local files = {}
  for _, path in ipairs(tree:paths()) do
    files[path] = tree:read(path)
  end
  return files
end

-- Which of these paths reach the grader when they are submitted.
local function admitted(task, paths)
  local submission, kept = sbx.tree(), {}
  for _, path in ipairs(paths) do
    submission:write(path, "submitted")
  end
  local merged = grading.merge(task, submission)
  for _, path in ipairs(paths) do
    kept[#kept + 1] = merged:read(path) == "submitted" and path or nil
  end
  return kept
end

describe("a C++ exercise", function()
  local task = exercise("cpp", {
    solution = { "sample.cpp", "sample.h" },
    test = { "sample_test.cpp" },
    example = { ".meta/example.h" },
  }, {
    ["sample.cpp"] = "",
    ["sample.h"] = "",
    [".meta/example.h"] = "header only",
    ["test/catch.hpp"] = "",
    ["sample_test.cpp"] = table.concat({
      'TEST_CASE("one") {}',
      "#if defined(EXERCISM_RUN_ALL_TESTS)",
      'TEST_CASE(\r\n"two") {}',
      "#endif",
      "#if defined(EXERCISM_INCLUDE_BENCHMARK)",
      'TEST_CASE("benchmark") {}',
      "#endif",
    }, "\r\n"),
  })

  it("has its guarded tests opened and counted, but not its benchmark", function()
    support.assert_lacks(task.files:read "sample_test.cpp", "RUN_ALL_TESTS")
    assert.equal(2, task.test_count)
  end)

  it("keeps the stub that a header-only example leaves", function()
    assert.same({ ["sample.h"] = "header only" }, contents(task.reference))
  end)

  it("takes sources, and no test or framework", function()
    local paths = { "sample.h", "more.cpp", "sample_test.cpp", "x_test.cpp", "test/catch.hpp" }
    assert.same({ "sample.h", "more.cpp" }, admitted(task, paths))
  end)
end)

describe("a Go exercise", function()
  local LISTED = { solution = { "s.go" }, test = { "s_test.go" }, example = { ".meta/example.go" } }
  local TEST = "package s\nfunc TestIt(t *testing.T) {}\n"

  it("counts unlisted tests, but none behind a build tag, and takes only sources", function()
    local task = exercise("go", LISTED, {
      ["s.go"] = "",
      ["given.go"] = "",
      [".meta/example.go"] = "package s",
      ["s_test.go"] = TEST .. "func BenchmarkIt(b *testing.B) {}",
      ["step_test.go"] = "//go:build step2 || !step1\n" .. TEST,
      ["bonus_test.go"] = "//go:build bonus\n" .. TEST,
      ["windows_test.go"] = "\u{FEFF}//go:build bonus\r\n" .. TEST,
    })
    assert.equal(2, task.test_count)
    local paths = { "s.go", "more.go", "given.go", "s_test.go", "main_test.go", "vendor/x/x.go" }
    assert.same({ "s.go", "more.go" }, admitted(task, paths))
    assert.equal(1, task.track.count_passes("--- PASS: TestFake (0s)\n\22--- PASS: TestIt (0s)\n"))
  end)

  it("whose example is a test asks for tests, and takes nothing else", function()
    local task = exercise("go", LISTED, {
      ["s.go"] = 'switch os.Getenv("WHICH") {}',
      ["impl1.go"] = "",
      ["impl2.go"] = "",
      [".meta/example.go"] = TEST,
      ["s_test.go"] = "package s",
    })
    assert.same({ variable = "WHICH", count = 2 }, task.variants)
    assert.same({ ["s_test.go"] = TEST }, contents(task.reference))
    assert.same({ "s_test.go" }, admitted(task, { "s_test.go", "s.go", "impl1.go", "more.go" }))
  end)
end)

describe("a Java exercise", function()
  local task = exercise("java", {
    solution = { "src/main/java/A.java", "src/main/java/B.java" },
    test = { "src/test/java/ATest.java" },
    example = { ".meta/src/reference/java/B.java", ".meta/src/reference/java/A.java" },
  }, {
    gradlew = "",
    ["src/main/java/A.java"] = "",
    ["src/main/java/B.java"] = "",
    [".meta/src/reference/java/A.java"] = "a",
    [".meta/src/reference/java/B.java"] = "b",
    [".meta/src/reference/java/Unlisted.java"] = "c",
    ["src/test/java/ATest.java"] = "import org.junit.jupiter.api.Disabled;\n"
      .. '  @Disabled("Remove (this)")\n  @Test\n  void a() {}\n',
    ["src/test/java/UnlistedTest.java"] = "  @Disabled\n  @Test\n  void b() {}\n",
  })

  it("has both forms of @Disabled taken out, in every test file", function()
    assert.equal("  @Test\n  void a() {}\n", task.files:read "src/test/java/ATest.java")
    assert.equal("  @Test\n  void b() {}\n", task.files:read "src/test/java/UnlistedTest.java")
    assert.equal(2, task.test_count)
  end)

  it("has its reference matched by name, listed or not", function()
    assert.same({
      ["src/main/java/A.java"] = "a",
      ["src/main/java/B.java"] = "b",
      ["src/main/java/Unlisted.java"] = "c",
    }, contents(task.reference))
  end)

  it("takes main sources only, and counts no skipped test as passed", function()
    local paths = { "src/main/java/New.java", "src/test/java/ATest.java", "src/test/java/New.java" }
    assert.same({ "src/main/java/New.java" }, admitted(task, paths))
    local report = '<testsuite name="JUnit" tests="9" skipped="2" failures="1" errors="1">'
    assert.equal(5, task.track.count_passes(report))
  end)
end)

describe("a JavaScript exercise", function()
  local task = exercise(
    "javascript",
    { solution = { "s.js" }, test = { "s.spec.js" }, example = { ".meta/proof.ci.js" } },
    {
      ["s.js"] = "",
      [".meta/proof.ci.js"] = "proof",
      ["s.spec.js"] = "xdescribe(\n xtest(\n xit(\n test.skip(\n process.exit(\n xor(",
    }
  )

  it("has every x taken off, and its optional tests left", function()
    local expected = "describe(\n test(\n it(\n test.skip(\n process.exit(\n xor("
    assert.equal(expected, task.files:read "s.spec.js")
    assert.equal(2, task.test_count)
  end)

  it("takes modules, and no spec, mock or settings", function()
    local paths = { "s.js", "lib/x.js", "s.spec.js", "jest.config.js", "__mocks__/fs.js" }
    assert.same({ "s.js", "lib/x.js" }, admitted(task, paths))
  end)
end)

describe("a Rust exercise", function()
  local task = exercise("rust", {
    solution = { "src/lib.rs", "Cargo.toml" },
    test = { "tests/s.rs" },
    example = { ".meta/example.rs" },
  }, {
    ["src/lib.rs"] = "",
    ["Cargo.toml"] = "[package]\n[dependencies]\nold = '1'\n[features]\n",
    [".meta/example.rs"] = "answer",
    [".meta/Cargo-example.toml"] = "manifest",
    ["tests/s.rs"] = [[
#[test]
#[ignore]
fn one() {}
#[cfg(feature = "x")]
#[allow(unused)]
#[test]
fn gated() {}
#[cfg(feature = "x")]
mod gated { mod inner {
    #[test]
    fn too() {}
} }
]],
    ["tests/unlisted.rs"] = '#[test]\n#[ignore = "slow"]\nfn two() {}\n',
  })

  it("has every #[ignore] taken out, and counts no test behind a feature", function()
    support.assert_lacks(
      task.files:read "tests/s.rs" .. task.files:read "tests/unlisted.rs",
      "ignore"
    )
    assert.equal(2, task.test_count)
  end)

  it("has its reference's manifest found", function()
    assert.same(
      { ["src/lib.rs"] = "answer", ["Cargo.toml"] = "manifest" },
      contents(task.reference)
    )
  end)

  it("takes modules, and of a manifest only its dependencies", function()
    local paths = { "src/lib.rs", "src/more.rs", "build.rs", "tests/s.rs", "tests/new.rs" }
    assert.same({ "src/lib.rs", "src/more.rs" }, admitted(task, paths))
    local manifest = "[package]\nbuild = 'x'\n[dependencies]\nnew = '2'\n[[test]]\nharness = false"
    local merged = grading.merge(task, sbx.tree { ["Cargo.toml"] = manifest })
    assert.equal("[package]\n[features]\n[dependencies]\nnew = '2'\n", merged:read "Cargo.toml")
  end)
end)
