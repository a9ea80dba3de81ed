-- Any bytes, as a data file of each format that the host parses.
local sbx = require "sbx"

local function check_fault(message, path, input)
  assert(message:sub(1, #path + 1) == path .. ":", message)
  local line, _, breaks =
    tonumber(message:match("^%d+", #path + 2)), input:gsub("[\r\n\x85\xA8\xA9]", "")
  local is_packed = input:find "^\x1F\x8B"
  assert(line >= 1 and (is_packed or line <= breaks + 2), message)
end

local function read_records(path, format)
  local last = 1
  for record, line in sbx.data.records(path, { format = format }) do
    assert(line >= last and sbx.json.encode(record):find "^{")
    last = line
  end
end

return {
  examples = {
    'a.b = [1, -2.5e3, 0x1F, inf, { c = true }]\n[[d."e"]]\nf = """\\\n é\\u0000"""\n',
    "[t]\nat = [1979-05-27T07:32:00.5-07:00, 07:32:00] # note\r\n'k' = '''x'''",
    "x: &x {a: 1, b: [~, 0o17, .5]}\ny:\n  <<: [*x]\n  ? c\n  : !!str |-\n    text\n---\n",
    '\u{FEFF}id,text\r\n1," a ""b""\n"\r\n\r\n2,\n',
    '{"a":[9007199254740993,"1e99",-1e300]}\n\n{"b":"\\u0000"}\n',
    '[{"a":1},\n {"b":{"c":[]}}]',
  },

  check = function(input)
    local folder <close> = sbx.fs.temporary_folder()
    local path = folder.path .. "/data"
    sbx.fs.write(path, input)
    for _, format in ipairs { "json", "toml", "yaml" } do
      local value, message, code = sbx.data.read(path, { format = format })
      if value == nil then
        assert(code == "bad_data" or code == "too_large", code)
        check_fault(message, path, input)
      end
    end
    for _, format in ipairs { "csv", "json", "jsonl" } do
      local ok, failure = pcall(read_records, path, format)
      if not ok then
        assert(failure.code == "usage", tostring(failure))
        check_fault(failure.message, path, input)
      end
    end
  end,
}
