-- Reading what a model wrote: thoughts, fences and file names.
local sbx = require "sbx"

local function fenced(code, info)
  return ("```%s\n%s```\n"):format(info or "python", code)
end

describe("a reply without its thoughts", function()
  for reply, answer in pairs {
    ["<think>no</think>yes"] = "yes",
    ["\u{FEFF}no\r\n</think>yes\r\n"] = "yes\n",
    ["yes<think>no</think>, yes<think>no"] = "yes, yes",
    ["```\nno\n```</think>```\nyes"] = "```\nyes",
    ["```python\nno\n</think>yes"] = "yes",
    ["<think>```python\n</think>yes"] = "yes",
  } do
    it(("is right for %q"):format(reply), function()
      assert.equal(answer, sbx.reply.without_thoughts(reply))
    end)
  end

  it("keeps a tag that is in code or in quotes", function()
    for _, reply in ipairs {
      fenced("grep -c </think> log\n", "bash"),
      fenced("cat <<END\n<think>\nx\n</think>\nEND\n", "bash"),
      "It strips `<think>` and '</think>'.",
    } do
      assert.equal(reply, sbx.reply.without_thoughts(reply))
      assert.equal(reply, sbx.reply.without_thoughts("no\n</think>" .. reply))
    end
  end)
end)

describe("the blocks of a reply", function()
  it("have their language, what stands above them, and whether they are closed", function()
    assert.same({
      { code = "a\n", language = "c++", info = "C++ a.h", above = "One:", closed = true },
      { code = "b\n", language = "sh", info = "sh", above = "Two: ", closed = true },
      { code = "c\n", language = "", info = "", above = "", closed = false },
    }, sbx.reply.blocks "One:\n\n  ```C++ a.h\n  a\n  ```\n```ls```\nTwo: ```sh\nb```\n~~~\nc")
  end)

  it("keep the fences of comments and docstrings", function()
    local code = '/// ```\n/// f()\n/// ```\n * ```\n"""\n    ```python\n    f()\n    ```\n"""\n'
    local blocks = sbx.reply.blocks(fenced(code))
    assert.same({ 1, code }, { #blocks, blocks[1].code })
  end)

  it("end at a last fence, however far it is indented", function()
    assert.is_true(sbx.reply.blocks("```sh\nls\n      ```")[1].closed)
  end)
end)

describe("the files of a reply", function()
  local WORDY = { ["wordy.py"] = "def answer(question):\n    pass\n" }
  local CRATE = { ["src/lib.rs"] = "", ["Cargo.toml"] = "" }
  local PAIR = { ["a.cpp"] = "", ["a.h"] = "" }
  local CODE = "def answer(question: str):\n    return len(question.split())\n"
  local DRAFT = "def answer(question):\n    return len(question)\n"
  local USAGE = "from wordy import answer\n" .. ('print(answer("What is 5?"))\n'):rep(9)

  local function read(reply, originals)
    local tree, problem = sbx.reply.files(reply, sbx.tree(originals))
    local files = tree and {}
    for _, path in ipairs(tree and tree:paths() or {}) do
      files[path] = tree:read(path)
    end
    return files, problem
  end

  for _, label in ipairs {
    "a.h",
    "File: a.h",
    "**File:** `a.h`",
    "### 1. Header file (a.h)",
    "Filename: ./a.h",
    "path/to/a.h",
    "/workspace/a/a.h",
    "// a.h",
    "--- a.h ---",
    '<file path="a.h">',
    "Here is the new `a.h`.",
    "```\na.h\n```",
    "```\na.h",
  } do
    it(("are named by %q above the block"):format(label), function()
      assert.same({ { ["a.h"] = "x\n" } }, { read(label .. "\n" .. fenced("x\n", "cpp"), PAIR) })
    end)
  end

  for _, opening in ipairs {
    "cpp a.h",
    "cpp:a.h",
    'cpp title="a.h"',
    "a.h",
    "cpp\n// a.h",
    "cpp\n/* File: a.h */",
    "\na.h",
  } do
    it(("are named by %q after the fence"):format(opening), function()
      assert.same({ { ["a.h"] = "x\n" } }, { read(fenced("x\n", opening), PAIR) })
    end)
  end

  for name, reply in pairs {
    ["a usage snippet after it"] = "File: wordy.py\n" .. fenced(CODE) .. "Usage:\n" .. fenced(
      USAGE
    ),
    ["no name, and a snippet"] = fenced(CODE) .. "To use `wordy.py`:\n" .. fenced(USAGE),
    ["a snippet with a name"] = fenced(CODE) .. "main.py\n" .. fenced(USAGE),
    ["a command and its output"] = fenced(CODE) .. fenced("pytest\n", "sh") .. fenced(USAGE, ""),
    ["a quotation after it"] = fenced(CODE) .. fenced "def answer(question):\n",
    ["a draft before it"] = fenced(DRAFT) .. "Or rather:\n" .. fenced(CODE),
    ["a named draft"] = "wordy.py\n" .. fenced(DRAFT) .. "wordy.py\n" .. fenced(CODE),
    ["an alternative with no name"] = "wordy.py\n" .. fenced(CODE) .. "Or:\n" .. fenced(DRAFT),
    ["a draft in its thoughts"] = "wordy.py\n" .. fenced(DRAFT) .. "</think>\n" .. fenced(CODE),
    ["a repeat that is cut off"] = "wordy.py\n" .. fenced(CODE) .. "wordy.py\n```python\ndef",
    ["a named excerpt after it"] = "wordy.py\n" .. fenced(CODE) .. "wordy.py\n" .. fenced "len()\n",
    ["a name of its own"] = fenced("# solution.py\n" .. CODE) .. fenced(USAGE, "text"),
    ["a sample's name"] = "main.py\n" .. fenced(CODE),
    ["another language"] = fenced(CODE, "plaintext"),
    ["a path that climbs"] = fenced(CODE) .. "../up.py\n" .. fenced(DRAFT),
    ["CRLF"] = ("wordy.py\n\n" .. fenced(CODE)):gsub("\n", "\r\n"),
  } do
    it("are found despite " .. name, function()
      assert.same({ { ["wordy.py"] = CODE } }, { read(reply, WORDY) })
    end)
  end

  it("are told apart by their language, or by what they declare", function()
    local crate = read(fenced("r\n", "rust") .. fenced("t\n", "toml"), CRATE)
    assert.same({ ["src/lib.rs"] = "r\n", ["Cargo.toml"] = "t\n" }, crate)
    local classes = { ["A.java"] = "class A {}\n", ["Ab.java"] = "class Ab {}\n" }
    local reply = fenced(classes["Ab.java"], "java") .. fenced(classes["A.java"], "java")
    assert.same(classes, (read(reply, classes)))
  end)

  it("are not a program that shows their use", function()
    local header = "Here is a.h:\n" .. fenced("int a();\n", "cpp")
    local program = "Include a.h so:\n" .. fenced("int main() { a(); }\n", "cpp")
    assert.same({ ["a.h"] = "int a();\n" }, (read(header .. program, PAIR)))
  end)

  it("may have a main function, and be quoted afterwards", function()
    local code = CODE .. "def main():\n    answer(input())\n"
    local reply = fenced(code) .. fenced "def answer(question):\n"
    assert.same({ ["wordy.py"] = code }, (read(reply, WORDY)))
  end)

  it("are not replaced by a few lines that the reply says they need", function()
    local needs = '[dependencies]\ntime = "0.3"\n'
    local crate = { ["src/lib.rs"] = "", ["Cargo.toml"] = '[package]\nname = "a"\n' .. needs }
    local reply = fenced("r\n", "rust") .. "Check that Cargo.toml has:\n" .. fenced(needs, "toml")
    assert.same({ ["src/lib.rs"] = "r\n" }, (read(reply, crate)))
  end)

  it("may be new, or named without their folder", function()
    local reply = "**lib.rs**\n" .. fenced("a\n", "") .. "src/my\\_mod.rs\n" .. fenced("b\n", "")
    assert.same({ ["src/lib.rs"] = "a\n", ["src/my_mod.rs"] = "b\n" }, (read(reply, CRATE)))
  end)

  it("keep a first line that is code", function()
    for _, code in ipairs { '#include "a.h"\n', "/* a.h\n */\n", "// a.cpp\n" } do
      assert.same({ ["a.cpp"] = code }, (read("a.cpp\n" .. fenced(code, "cpp"), PAIR)))
    end
  end)

  it("come with a warning if the last is not closed", function()
    assert.same(
      { { ["wordy.py"] = CODE }, "a block has no closing fence" },
      { read("wordy.py\n```python\n" .. CODE, WORDY) }
    )
  end)

  for reply, problem in pairs {
    ["<think>a.h\n```\nx\n```"] = "it has no fenced block, outside its thinking",
    ["```cpp\nx\n```"] = "a block does not say which file it is",
    ["a.h\n```diff\n+x\n```"] = "a block holds changes, and not a whole file",
    ["b.h\n```cpp\nx\n```"] = "no block is one of the files that were asked for",
  } do
    it("are not guessed where " .. problem, function()
      assert.same({ nil, problem }, { read(reply, PAIR) })
    end)
  end
end)
