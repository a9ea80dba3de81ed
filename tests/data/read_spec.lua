-- sbx.data.read: JSON, TOML and YAML.
local sbx = require "sbx"
local support = require "support"

local null = sbx.json.null

local function read(name, content, options)
  local folder <close> = support.folder { [name] = content }
  local value, message, code = sbx.data.read(folder.path .. "/" .. name, options)
  return value, message and message:sub(#folder.path + 2), code
end

local function assert_refused(name, content, expected, expected_code)
  local value, message, code = read(name, content)
  assert.is_nil(value)
  support.assert_contains(message, name .. ":" .. expected)
  assert.equal(expected_code or "bad_data", code)
end

local function refuses(name, cases)
  for _, case in ipairs(cases) do
    it("refuses with " .. case[2], function()
      assert_refused(name, table.unpack(case))
    end)
  end
end

describe("sbx.data.read", function()
  local SAME = {
    ["a.json"] = '{"text": "é\\nb\\u0000\\n",\n"list": [9007199254740993, 0.1, false, [], {}]}\n',
    ["a.toml"] = 'text = """\né\nb\\u0000\n"""\nlist = [9007199254740993, 0.1, false, [], {}]\n',
    ["a.YML"] = 'text: "é\\nb\\0\\n"\nlist:\n- 9007199254740993\n- 0.1\n- false\n- []\n- {}\n',
  }
  local EXPECTED = '{"list":[9007199254740993,0.1,false,[],{}],"text":"é\\nb\\u0000\\n"}'

  for name, content in pairs(SAME) do
    it(("reads %s exactly, however it was saved"):format(name), function()
      local saved = "\u{FEFF}\r\n \r\n" .. content:gsub("\n", "\r\n") .. "\r\n"
      local packed = sbx.host.exec({ "gzip" }, { stdin = saved }).stdout
      assert.equal(EXPECTED, sbx.json.encode((read(name, content))))
      assert.equal(EXPECTED, sbx.json.encode((read(name, saved))))
      assert.equal(EXPECTED, sbx.json.encode((read(name .. ".gz", packed))))
      assert_refused(name .. ".gz", packed:sub(1, -6), "1: the gzip data is cut short")
      assert_refused(name, "\n\n\xE9", "3: not UTF-8")
      assert_refused(name, "version https://git-lfs.github.com/spec/v1\n", "1: this is a Git LFS")
    end)
  end

  it("takes the format from an option, and never guesses it", function()
    assert.same({ a = 1 }, (read("uv.lock", "a = 1", { format = "toml" })))
    assert_refused("uv.lock", "a = 1", " the file's name must end in one of .json, .toml, .yaml")
    support.assert_contains(support.raised(read, "a", "", { format = "csv" }), "one of json, toml")
  end)

  it("tells a missing file from a faulty one", function()
    assert.equal("not_found", select(3, sbx.data.read "/absent/a.toml"))
    assert.equal("is_device", select(3, sbx.data.read("/dev/zero", { format = "json" })))
  end)
end)

describe("JSON", function()
  it("may be false or null", function()
    assert.is_false((read("a.json", "false")))
    assert.equal(null, (read("a.json", "null")))
  end)

  it("keeps large numbers, whatever digits come before them", function()
    local source = '{"9e99": ["\\"1e99", 5, -9223372036854775808, 1e300, 9007199254740992]}'
    assert.same({ '"1e99', 5, math.mininteger, 1e300, 1 << 53 }, read("a.json", source)["9e99"])
  end)

  refuses("a.json", {
    { '{\n"a": 1,\n"b": }', "3: not valid JSON" },
    { "", "1: not valid JSON" },
    { "[1,\n9223372036854775808]", "2: the number 9223372036854775808 does not fit" },
    { "[1e300,\n\n1e999]", "3: the number 1e999 does not fit" },
    { ("["):rep(101) .. ("]"):rep(101), "1: not valid JSON (nested too deeply" },
  })
end)

describe("TOML", function()
  it("has tables, arrays of tables, and dates as text", function()
    local value = read(
      "a.toml",
      "a.b = 0x10\nf = 1.0\n"
        .. "at = [1979-05-27 07:32:00Z, 1979-05-27, 07:32:00.5]\n[[s]]\nn = inf\n[[s]]"
    )
    local at = { "1979-05-27T07:32:00Z", "1979-05-27", "07:32:00.5" }
    assert.same({ a = { b = 16 }, f = 1, at = at, s = { { n = math.huge }, {} } }, value)
    assert.equal("float", math.type(value.f))
    assert.same({}, (read("a.toml", "")))
  end)

  it("keeps any letter after a backslash that joins lines", function()
    local value = read("a.toml", 'a = """x\\\n  é\\\n я\\\n \u{3000}"""')
    assert.equal("xéя\u{3000}", value.a)
  end)

  it("survives the deepest keys that reach the parser, on a task's small stack", function()
    local key = ("a."):rep(500) .. "a"
    local source = ("[%s]\n%s = "):format(key, key) .. ("[\n{%s = "):format(key):rep(15)
    sbx.parallel({ 1 }, 1, function()
      assert_refused("a.toml", source .. "1" .. ("}]"):rep(15), "1: not valid TOML (nested too")
      assert_refused("a.toml", source .. "1" .. ("}]"):rep(15) .. "\n?", "18: not valid TOML")
    end)
  end)

  refuses("a.toml", {
    { "a = 1\n\na = 2", "3: not valid TOML" },
    { "\né = 1", "2: not valid TOML" },
    { "a = 9223372036854775808", "1: not valid TOML" },
    { "\n\n\n[[", "4: not valid TOML" },
    { "\n" .. ("a."):rep(100000) .. "a = 1", "2: nested too deeply" },
    { "[" .. ("a."):rep(100000) .. "a]", "1: nested too deeply" },
    { "\u{FEFF}\u{FEFF}[" .. ("a."):rep(200000) .. "a]", "1: nested too deeply: the line" },
    { ("#"):rep((16 << 20) + 1), "1: the file is over the limit of 16MiB", "too_large" },
  })
end)

describe("YAML", function()
  it("has the core schema's scalars", function()
    local source = [[
      words: [~, null, True, false, yes, no, "true", 22:22, 2001-01-01, 1_000, 0755, 1.2.3, .]
      numbers: [-12, +1, 0, 0x1F, 0o17, 1e3, .5, -.inf, !!float 1, !!int "2", !!str 3, ! 4]
      empty:
      80: |
        two
        lines
      true: >-
        one
        line
    ]]
    local texts = { "yes", "no", "true", "22:22", "2001-01-01", "1_000", "0755", "1.2.3", "." }
    assert.same({
      words = { null, null, true, false, table.unpack(texts) },
      numbers = { -12, 1, 0, 31, 15, 1000, 0.5, -math.huge, 1, 2, "3", "4" },
      empty = null,
      ["80"] = "two\nlines\n",
      ["true"] = "one line",
    }, (read("a.yaml", source)))
    assert.equal(null, (read("a.yaml", "# nothing")))
    assert.same({ 1 }, (read("a.yaml", "---\n- 1\n---\n")))
  end)

  it("has anchors and merge keys, and shares no table", function()
    local value = read(
      "a.yaml",
      [[
      x: &x { a: false, b: 1, env: [A] }
      y: &y { a: 2, c: 2, &k d: 2 }
      one: { b: 3, <<: [*x, *y], *k : 3 }
      two: { "<<": *y }
    ]]
    )
    assert.same({ a = false, b = 3, c = 2, d = 3, env = { "A" } }, value.one)
    assert.same({ ["<<"] = value.y }, value.two)
    assert.is_false(rawequal(value.x.env, value.one.env))
  end)

  local function bomb(first)
    local lines = { "a0: &a0 " .. first }
    for level = 1, 9 do
      lines[level + 1] = ("a%d: &a%d [%s]"):format(level, level, ("*a" .. level - 1):rep(10, ","))
    end
    return table.concat(lines, "\n")
  end

  refuses("a.yaml", {
    { "a: 1\n\tb: 2", "2: not valid YAML" },
    { "a: 1\nb: \1", "2: not valid YAML (control characters" },
    { "a: 1\nb: 2\na: 3", "3: line 1 has the key 'a' too" },
    { "a: &a [*a]", "1: *a names no anchor" },
    { "a:\n  <<: 1", "2: << takes a mapping" },
    { "[a]: 1", "1: a key must be text" },
    { "a: !reset []", "1: cannot read this value as !reset" },
    { "a: !!int b", "1: cannot read this value as !!int" },
    { "a: 1\n---\nb: 2", "3: a second document" },
    { "- 9223372036854775808", "1: the number 9223372036854775808 does not fit" },
    { "- 0x8000000000000000", "1: the number 0x8000000000000000 does not fit" },
    { ("["):rep(100000), "1: nested too deeply" },
    { bomb "x", "7: over 1000000 values" },
    { bomb(("x"):rep(1 << 20)), "3: the text, with its aliases written out, is over", "too_large" },
  })
end)
