-- What an allow-list lets through. Nothing here connects anywhere.
local Policy = require "sbx.sandbox.network.policy"
local addresses = require "sbx.sandbox.network.address"
local dns = require "sbx.sandbox.network.dns"
local support = require "support"

-- Whether a program reaches `address`, by way of `name` if that is not nil.
local function reaches(network, name, address, port)
  local policy = Policy.new(network == true or { allow = network }, "network")
  local destination =
    { name = name, address = assert(addresses.parse(address)), port = port or 443 }
  return policy:allows(destination) == true
end

local PUBLIC = "203.0.113.7"

describe("an allow-list", function()
  it("takes a name in any case, and a suffix only at a dot", function()
    local allow = { "Example.COM.", "*.example.org" }
    for name, expected in pairs {
      ["example.com"] = true,
      ["www.example.com"] = false,
      ["example.com.evil.test"] = false,
      ["a.b.example.org"] = true,
      ["example.org"] = false,
      ["notexample.org"] = false,
    } do
      assert.equal(expected, reaches(allow, name, PUBLIC), name)
    end
    assert.is_false(reaches(allow, nil, PUBLIC))
  end)

  it("takes addresses and ranges, and looks up no name for their sake", function()
    local allow = { "203.0.113.0/25", "198.51.100.9", "2001:db8::/33" }
    for address, expected in pairs {
      ["203.0.113.127"] = true,
      ["203.0.113.128"] = false,
      ["198.51.100.9"] = true,
      ["198.51.100.8"] = false,
      ["2001:db8:7fff::1"] = true,
      ["2001:db8:8000::1"] = false,
    } do
      assert.equal(expected, reaches(allow, nil, address), address)
    end
    assert.is_false(reaches(allow, "example.com", PUBLIC))
  end)

  it("holds an entry to its port", function()
    for _, entry in ipairs { "example.com:443", "*.com:443", "*:443" } do
      assert.is_true(reaches({ entry }, "example.com", PUBLIC, 443), entry)
      assert.is_false(reaches({ entry }, "example.com", PUBLIC, 80), entry)
    end
    assert.is_true(reaches({ "[2001:db8::1]:22" }, nil, "2001:db8::1", 22))
    assert.is_false(reaches({ "[2001:db8::1]:22" }, nil, "2001:db8::1", 23))
  end)

  it("leads to the host's own and link-local addresses only if that very one is listed", function()
    local wide = { "a.test", "*", "0.0.0.0/0", "127.0.0.0/8", "169.254.0.0/16", "::/0" }
    local own = [[127.0.0.1 127.9.9.9 0.0.0.0 169.254.1.1 ::1 :: fe80::1 ::ffff:127.0.0.1
      ::127.0.0.1 64:ff9b::a9fe:101]]
    for address in own:gmatch "%S+" do
      assert.is_false(reaches(wide, "a.test", address), address)
      assert.is_false(reaches(wide, nil, address), address)
      assert.is_false(reaches(true, "a.test", address), address)
      assert.is_true(reaches({ "a.test", address }, "a.test", address), address)
    end
  end)

  it("leads to a private address by an exact name, or a range that is itself private", function()
    for address in ("10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 fd12::1"):gmatch "%S+" do
      assert.is_true(reaches({ "mirror.corp.test" }, "mirror.corp.test", address), address)
      assert.is_true(reaches({ address }, nil, address), address)
      assert.is_true(reaches(true, "mirror.corp.test", address), address)
      local wide = { "*.corp.test", "*", "0.0.0.0/0", "::/0" }
      assert.is_false(reaches(wide, "mirror.corp.test", address), address)
      assert.is_false(reaches(wide, nil, address), address)
    end
    assert.is_true(reaches({ "*.corp.test", "10.0.0.0/8" }, "mirror.corp.test", "10.1.2.3"))
    assert.is_true(reaches({ "*" }, nil, "172.32.0.1"))
  end)

  it("names an entry that is no host", function()
    local wrong = [[https://example.com example.com/path *example.com a.*.com *. a..b -a.com
      10.0.0 10.0.0.256 010.0.0.1 0x7f.1 2130706433 10.0.0.0/33 ::/129 a.com:0 a.com:65536 a.com:
      bücher.example a@b.com]]
    for entry in wrong:gmatch "%S+" do
      local failure = support.raised(Policy.new, { allow = { "fine.test", entry } }, "network")
      support.assert_contains(failure.message, ("allow has '%s', which is not"):format(entry))
    end
    for _, network in ipairs { {}, { "a.test" }, { allow = "a.test" }, { alow = {} }, "open" } do
      assert.equal("invalid", support.raised(Policy.new, network, "network").code)
    end
  end)
end)

describe("a DNS query", function()
  local QUERY = "id\1\0\0\1\0\0\0\0\0\0\1A\4test\0\0\1\0\1"

  it("is answered with its own question", function()
    local query = dns.parse(QUERY)
    assert.equal("a.test", query.name)
    local answer = "\192\12\0\1\0\1\0\0\0\0\0\4\1\2\3\4"
    assert.equal(
      "id\133\128\0\1\0\1\0\0\0\0" .. QUERY:sub(13) .. answer,
      dns.answer(query, 0x01020304)
    )
    assert.equal("id\133\131\0\1\0\0\0\0\0\0" .. QUERY:sub(13), dns.answer(query, nil))
  end)

  it("is ignored if it is cut short", function()
    for size = 0, #QUERY - 1 do
      assert.is_nil(dns.parse(QUERY:sub(1, size)))
    end
  end)
end)
