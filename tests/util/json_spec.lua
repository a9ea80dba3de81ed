local sbx = require "sbx"
local support = require "support"

local json = sbx.json

describe("JSON", function()
  it("is written with sorted keys, and tells an empty array from an empty object", function()
    local value = { b = json.array(), a = {}, c = { 1, json.null, false } }
    assert.equal('{"a":{},"b":[],"c":[1,null,false]}', json.encode(value))
    assert.equal('{"a":{},"b":[],"c":[1,null,false]}', json.encode(json.decode(json.encode(value))))
    assert.equal(
      '{\n  "a": [\n    1\n  ],\n  "b": {}\n}',
      json.encode({ a = { 1 }, b = {} }, { pretty = true })
    )
  end)

  it("keeps numbers exact", function()
    for _, number in ipairs { 9007199254740991, 10 ^ 15, 0.1 + 0.2, -1e-300, 2147483648, 0 } do
      assert.equal(number, json.decode(json.encode(number)))
    end
    assert.equal("9007199254740991", json.encode(9007199254740991))
    assert.equal("integer", math.type(json.decode "3"))
  end)

  it("keeps NUL bytes, in values and in keys", function()
    assert.same({ ["k\0"] = "a\0b" }, json.decode(json.encode { ["k\0"] = "a\0b" }))
    assert.equal("\\u0000", json.decode [["\\u0000"]])
    assert.equal("\\\0\0", json.decode [["\\\u0000\u0000"]])
  end)

  it("is valid UTF-8 whatever it is given", function()
    assert.equal('"a\u{FFFD}\u{FFFD}é\u{FFFD}"', json.encode "a\xC0\x80é\xFF")
    assert.equal("\u{FFFD}\u{FFFD}", json.decode '"\xC0\x80"')
  end)

  it("is read with a byte-order mark and CRLF", function()
    assert.same({ a = "😀" }, json.decode '\u{FEFF}{\r\n"a": "\\ud83d\\ude00"\r\n}\r\n')
  end)

  it("refuses what is not JSON, and says where", function()
    for _, bad in ipairs { "", "{} junk", "{}\0", '"\\uZZZZ"', '"\\ud800"', "[1,]", "nul" } do
      local value, message, code = json.decode(bad)
      assert.same({ nil, "bad_json" }, { value, code }, bad)
      support.assert_contains(message, "not valid JSON at byte")
    end
    assert.is_false(json.decode "false")
  end)

  it("raises for what it cannot hold", function()
    local cycle = {}
    cycle.self = cycle
    for _, bad in ipairs {
      cycle,
      { 1, nil, 3 },
      { 1, a = 2 },
      { [true] = 1 },
      print,
      0 / 0,
      math.huge,
    } do
      assert.equal("invalid", support.raised(json.encode, bad).code)
    end
  end)

  it("gives back any value that it wrote", function()
    math.randomseed(20)
    local function random_value(depth)
      local kind, size = math.random(depth < 4 and 5 or 3), math.random(0, 4)
      if kind == 1 then
        return (math.random() - 0.5) * 10 ^ math.random(-20, 20)
      elseif kind == 2 then
        return ("."):rep(size * 3):gsub(".", function()
          return ({ "\\", "u", "0", '"', "\0", "\n", "é", "\\u0000" })[math.random(8)]
        end)
      elseif kind == 3 then
        return size > 2
      end
      local container = kind == 4 and json.array() or {}
      for i = 1, size do
        container[kind == 4 and i or "k" .. i] = random_value(depth + 1)
      end
      return container
    end
    for _ = 1, 2000 do
      local value = random_value(0)
      assert.same(value, json.decode(json.encode(value)))
    end
  end)
end)
