-- JSON to Lua and back, and the same bytes as text for a file and for a terminal.
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key, member in pairs(a) do
    if not same(member, b[key]) then
      return false
    end
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  return getmetatable(a) == getmetatable(b)
end

local function assert_printable(shown)
  for _, point in utf8.codes(shown) do
    local is_control = point < 32 and point ~= 9 and point ~= 10 or point >= 127 and point < 160
    assert(not is_control and point ~= 0x202E, "a control character is left")
  end
end

local function check_value(value)
  local writable, written = pcall(json.encode, value)
  if not writable then
    return assert(written.message:find "no way to write %-?inf", written)
  end
  assert(utf8.len(written) and not written:find "[\0-\31]")
  assert(same(value, (json.decode(written))))
  assert(same(value, (json.decode(json.encode(value, { pretty = true })))))
end

return {
  examples = {
    '{"a":[1,-2.5,1e3,0.30000000000000004,9007199254740993,1E-320],"b":{"":null},"c":[[],{}]}',
    "\u{FEFF} [true,\r\n false]\n",
    [["\u0000 \\u0000 \u00e9 \ud83d\ude00 \ud83d \ude00 \"\\\/\b\f\n\r\t é 日本"]],
    '{"k\\u0000":"\27[2J\u{9B}\u{202E}\xC0\x80\xFF","k":1e999}',
  },

  check = function(input)
    local value, message, code = json.decode(input)
    if value == nil then
      assert(code == "bad_json" and not message:find "\n")
      assert_printable(message)
    else
      check_value(value)
    end
    assert(json.decode(json.encode(input)) == text.valid(input))
    assert_printable(text.printable(input))
  end,
}
