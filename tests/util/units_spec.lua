local units = require "sbx.util.units"

describe("sizes", function()
  it("are read as people write them", function()
    for text, bytes in pairs {
      ["512m"] = 512 << 20,
      ["2G"] = 2 << 30,
      ["2GiB"] = 2 << 30,
      [" 2 gb "] = 2 << 30,
      ["1.5g"] = 3 << 29,
      ["4096"] = 4096,
      ["64Ki"] = 65536,
    } do
      assert.equal(bytes, units.size(text), text)
    end
  end)

  it("are refused when they are not sizes", function()
    for _, bad in ipairs { "", "g", "-1g", "1,5g", "2x", "1e3", "99999999999999999999t", -1, {} } do
      assert.is_nil(units.size(bad), tostring(bad))
    end
    assert.is_nil(units.size((" "):rep(100000) .. "?"))
  end)
end)

describe("durations", function()
  it("are read as people write them", function()
    local cases = { ["90"] = 90, ["90s"] = 90, ["10m"] = 600, ["1.5H"] = 5400, ["250ms"] = 0.25 }
    for text, seconds in pairs(cases) do
      assert.equal(seconds, units.duration(text), text)
    end
  end)

  it("must be above zero", function()
    for _, bad in ipairs { "0", "-5", "soon", "5x", 0, -1, 0 / 0, math.huge } do
      assert.is_nil(units.duration(bad), tostring(bad))
    end
  end)

  it("are shown briefly", function()
    local cases =
      { [0.44] = "0.4s", [59.7] = "1m", [90] = "1m30s", [3600] = "1h", [3900] = "1h05m" }
    for seconds, text in pairs(cases) do
      assert.equal(text, units.show_duration(seconds))
    end
  end)
end)
