-- Parquet, whose converter's image installs pyarrow.
local parquet = require "sbx.data.parquet"
local sbx = require "sbx"
local support = require "support"

local WRITE = [[
import datetime, decimal, pyarrow, pyarrow.parquet
def write(name, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), name + ".parquet", row_group_size=1)
write(
    "good",
    text=["é\r\n\0\u2028", None],
    count=[2**53 + 1, -(2**63)],
    share=[0.1 + 0.2, float("nan")],
    tests=[["a", "b"], []],
    facts=[{"ok": False}, {"ok": True}],
    day=[datetime.date(2024, 2, 29), None],
    price=[decimal.Decimal("1.10"), None],
)
write("huge", count=pyarrow.array([1, 2**64 - 1], pyarrow.uint64()))
write("binary", picture=[b"\xff"])
]]

local READ = [[
  for record, row in sbx.data.records(%q) do
    print(row, sbx.json.encode(record))
  end
]]

describe("Parquet", function()
  local folder

  local function read(name, env)
    return support.script(READ:format(folder.path .. "/" .. name), { env = env })
  end

  local function assert_refused(name, message)
    local result = read(name)
    support.assert_contains(result.stderr, name .. message)
    assert.equal(2, result.code)
  end

  setup(function()
    folder = support.folder()
    local box <close> = sbx.sandbox { image = parquet.RECIPE, cwd = "/data" }
    local result = box:exec { "python3", "-c", WRITE }
    assert(result.ok, result.stderr)
    assert(box:download("/data", folder.path))
  end)

  teardown(function()
    local _ <close> = folder
  end)

  it("gives exact rows, and needs no engine once it is cached", function()
    local EXPECTED = '1\t{"count":9007199254740993,"day":"2024-02-29","facts":{"ok":false},'
      .. '"price":"1.10","share":0.30000000000000004,"tests":["a","b"],'
      .. '"text":"é\\r\\n\\u0000\u{2028}"}\n'
      .. '2\t{"count":-9223372036854775808,"day":null,"facts":{"ok":true},'
      .. '"price":null,"share":null,"tests":[],"text":null}\n'
    local first = read "good.parquet"
    assert.equal(EXPECTED, first.stdout, first.stderr)
    assert(sbx.host.exec({ "gzip", "--keep", folder.path .. "/good.parquet" }).ok)
    assert.equal(EXPECTED, read("good.parquet.gz", { SBX_ENGINE = "none" }).stdout)
  end)

  it("is refused where it is damaged, or holds what JSON cannot", function()
    local good = sbx.fs.read(folder.path .. "/good.parquet")
    sbx.fs.write(folder.path .. "/cut.parquet", good:sub(1, -9))
    sbx.fs.write(folder.path .. "/damaged.parquet", good:sub(1, 100) .. good:sub(-100))
    assert_refused("cut.parquet", ": not a Parquet file, or one that is cut short")
    assert_refused("damaged.parquet", ": cannot read it as Parquet")
    assert_refused("binary.parquet", ": cannot read it as Parquet ('utf-8' codec")
    assert_refused("huge.parquet", ":2: the number 18446744073709551615 does not fit")
  end)
end)
