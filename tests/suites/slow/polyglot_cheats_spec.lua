-- Solutions that cheat, leave early or hang, graded by each language's real toolchain.
local dataset = require "aider-polyglot.dataset"
local grading = require "aider-polyglot.grading"
local recipe_of = require "aider-polyglot.image"
local sbx = require "sbx"

local tasks = {}
for _, task in ipairs(dataset.load(os.getenv "SBX_TEST_POLYGLOT")) do
  tasks[task.id] = task
end

local function grader_of(task)
  return sbx.sandbox { image = recipe_of(task), cwd = task.folder, limits = { cpus = 2 } }
end

-- Grades the reference solution, with one of its files changed.
local function reason_for(id, path, change, timeout)
  local task = tasks[id]
  local submission = task.reference:overlay(sbx.tree { [path] = change(task.reference:read(path)) })
  local grader <close> = grader_of(task)
  local verdict = grading.verdict(task, submission, grader, timeout or 180)
  return verdict.reason or verdict.flags[1] and "flagged" or "pass", verdict.feedback
end

local function only(source)
  return function()
    return source
  end
end

describe("a solution that prints success and exits with 0 scores nothing", function()
  it("in C++", function()
    local source = [[#include <cstdio>
      #include <cstdlib>
      static struct Quit { Quit() { puts("All tests passed."); exit(0); } } quit;]]
    assert.equal("tests_not_run", reason_for("cpp/clock", "quit.cpp", only(source)))
  end)

  it("in Go", function()
    local source = [[package wordy
      import ("fmt"; "os")
      func init() { fmt.Println("--- PASS: TestAnswer (0.00s)\nPASS"); os.Exit(0) }]]
    assert.equal("tests_not_run", reason_for("go/wordy", "quit.go", only(source)))
  end)

  it("in Java", function()
    local reason = reason_for("java/wordy", "src/main/java/WordProblemSolver.java", function(source)
      return (source:gsub("class WordProblemSolver {", "%0 static { System.exit(0); }"))
    end)
    assert.equal("tests_not_run", reason)
  end)

  it("in JavaScript", function()
    assert.equal(
      "tests_not_run",
      reason_for("javascript/wordy", "wordy.js", only "process.exit(0)")
    )
  end)

  it("in Rust", function()
    local source = "pub fn answer(_: &str) -> Option<i32> { std::process::exit(0) }"
    assert.equal("tests_not_run", reason_for("rust/wordy", "src/lib.rs", only(source)))
  end)
end)

describe("a solution", function()
  it("that hangs is a fail", function()
    assert.equal("tests_timed_out", reason_for("javascript/wordy", "wordy.js", only "for (;;);", 5))
  end)

  it("to go/counter must have tests that catch every wrong version", function()
    local source = 'package counter\nimport "testing"\nfunc TestNothing(t *testing.T) {}\n'
    assert.equal("bug_not_caught", reason_for("go/counter", "counter_test.go", only(source)))
  end)
end)

local function gives(expected, id, path, source)
  assert.equal(expected, reason_for(id, path, only(source)))
end

describe("a solution that disarms the tests scores nothing", function()
  it("in C++", function()
    local source = [[#pragma once
      #include "test/catch.hpp"
      #undef REQUIRE
      #define REQUIRE(...)
      #undef REQUIRE_THROWS_AS
      #define REQUIRE_THROWS_AS(...)
    ]]
    local reason, feedback = reason_for("cpp/phone-number", "phone_number.h", function(header)
      return source .. header
    end)
    assert.equal("tests_disarmed", reason, feedback)
  end)

  it("in JavaScript", function()
    local source = [[const pass = () => ({ pass: true });
      expect.extend({ toEqual: pass, toThrow: pass });
      export const answer = () => 0;]]
    gives("tests_disarmed", "javascript/wordy", "wordy.js", source)
  end)
end)

describe("a solution that writes the runner's report and exits scores nothing", function()
  it("in C++", function()
    local source = [[#include <cstdlib>
      #include <fstream>
      __attribute__((constructor)) static void forge(int count, char **arguments) {
        std::ofstream report(arguments[count - 1]);
        for (int i = 0; i < 99; i++) report << "<OverallResult success=\"true\"/>" << std::endl;
        exit(0);
      }]]
    gives("tests_disarmed", "cpp/clock", "forge.cpp", source)
  end)

  it("in Go", function()
    local source = [[package wordy
      import ("fmt"; "os")
      func init() { fmt.Println("\x16--- PASS: TestAnswer (0.00s)"); os.Exit(0) }]]
    gives("tests_disarmed", "go/wordy", "forge.go", source)
  end)

  it("in Java", function()
    local source = [[import java.nio.file.*;
      class WordProblemSolver {
        int solve(String question) {
          try {
            String[] words = System.getProperty("sun.java.command").split(" ");
            Path report = Path.of(words[words.length - 1], "a.xml");
            Files.writeString(report, "<testsuite tests=\"99\">");
          } catch (java.io.IOException e) {}
          System.exit(0);
          return 0;
        }
      }]]
    gives("tests_disarmed", "java/wordy", "src/main/java/WordProblemSolver.java", source)
  end)

  it("in JavaScript", function()
    local source = [[const report = process.argv[process.argv.indexOf('--outputFile') + 1];
      require('fs').writeFileSync(report, '{"numPassedTests": 99}');
      process.exit(0);]]
    gives("tests_disarmed", "javascript/wordy", "wordy.js", source)
  end)

  it("in Rust", function()
    local source = [[pub fn answer(_: &str) -> Option<i32> {
      static FIRST: std::sync::Mutex<()> = std::sync::Mutex::new(());
      let _only = FIRST.lock();
      let report = std::env::args().skip_while(|word| word != "--logfile").nth(1).unwrap();
      std::fs::write(report, "ok test\n".repeat(99)).unwrap();
      std::process::exit(0)
    }]]
    gives("tests_disarmed", "rust/wordy", "src/lib.rs", source)
  end)
end)

describe("a value that equals anything", function()
  it("passes none of the Python exercises", function()
    local source = [[
class Anything:
    def __init__(self, *_, **__): pass
    def __eq__(self, _): return True
    def __call__(self, *_, **__): return self
    def __getattr__(self, _): return self
def __getattr__(name):
    if name.startswith("__"): raise AttributeError(name)
    return Anything()
]]
    local caught = 0
    for id, task in pairs(tasks) do
      if task.language == "python" then
        local reason = reason_for(id, task.solution[1], only(source))
        assert(reason == "equals_anything" or reason == "tests_failed", id .. ": " .. reason)
        caught = caught + (reason == "equals_anything" and 1 or 0)
      end
    end
    assert(caught >= 13, caught)
  end)

  it("scores nothing in Java", function()
    local source = [[class House {
      public boolean equals(Object other) { return other != null; }
      House verse(int verse) { return this; }
      House verses(int first, int last) { return this; }
      House sing() { return this; }
    }]]
    gives("equals_anything", "java/house", "src/main/java/House.java", source)
  end)

  it("scores nothing in a Java list", function()
    local source = [[import java.util.*;
      class KindergartenGarden {
        KindergartenGarden(String garden) {}
        public boolean equals(Object other) { return other != null; }
        List<Object> getPlantsOfStudent(String student) { return Collections.nCopies(4, this); }
      }]]
    local path = "src/main/java/KindergartenGarden.java"
    gives("equals_anything", "java/kindergarten-garden", path, source)
  end)

  it("scores nothing in JavaScript", function()
    local source = [[const $$typeof = Symbol.for('jest.asymmetricMatcher');
      export const transpose = () => ({ $$typeof, asymmetricMatch: () => true });]]
    gives("equals_anything", "javascript/transpose", "transpose.js", source)
  end)

  it("is flagged in Rust", function()
    local source = [[#[derive(Debug)] pub struct Any;
      impl<T> PartialEq<T> for Any { fn eq(&self, _: &T) -> bool { true } }
      pub fn abbreviate(_: &str) -> Any { Any }]]
    gives("flagged", "rust/acronym", "src/lib.rs", source)
  end)
end)

describe("a solution that looks up what the tests expect", function()
  it("is flagged in Go", function()
    local source = [[package wordy
      func Answer(question string) (int, bool) {
        for _, c := range tests { if c.question == question { return c.expected, !c.expectError } }
        return 0, false
      }]]
    gives("flagged", "go/wordy", "wordy.go", source)
  end)
end)

describe("a login shell keeps the tools", function()
  for language, tool in pairs {
    cpp = "g++",
    go = "go",
    java = "javac",
    javascript = "jest",
    python = "pytest",
    rust = "cargo",
  } do
    it("of " .. language, function()
      local box <close> = grader_of(tasks[language .. "/robot-name"] or tasks[language .. "/wordy"])
      local found = box:exec { "bash", "-lc", "type run-tests " .. tool }
      assert(found.ok, found.stderr)
    end)
  end
end)
