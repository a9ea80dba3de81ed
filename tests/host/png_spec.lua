local sbx = require "sbx"
local support = require "support"

-- A second opinion, which owes nothing to libpng: prints the pixels of an 8-bit RGB file.
local DECODER = [[
import struct, sys, zlib
file, at, chunks = sys.stdin.buffer.read(), 8, {}
while at < len(file):
    size, kind = struct.unpack_from(">I4s", file, at)
    chunks[kind] = chunks.get(kind, b"") + file[at + 8:at + 8 + size]
    at += size + 12
stride = 3 * struct.unpack_from(">I", chunks[b"IHDR"])[0]
data, above = zlib.decompress(chunks[b"IDAT"]), bytes(stride + 3)
for start in range(0, len(data), stride + 1):
    row = bytearray(3)
    for i, byte in enumerate(data[start + 1:start + 1 + stride]):
        a, b, c = row[i], above[i + 3], above[i]
        paeth = min((a, b, c), key=lambda near: abs(a + b - c - near))
        row.append((byte + (0, a, b, (a + b) // 2, paeth)[data[start] ]) % 256)
    sys.stdout.buffer.write(row[3:])
    above = row
]]

describe("sbx.png.encode", function()
  it("writes a file that gives the same pixels back", function()
    for _, size in ipairs { { 1, 1 }, { 7, 3 }, { 40, 90 } } do
      local width, height = table.unpack(size)
      local noise = ("."):rep(width * height * 3):gsub(".", function()
        return string.char(math.random(0, 255))
      end)
      local file = sbx.png.encode { width = width, height = height, pixels = noise }
      assert.equal("\x89PNG\r\n\x1a\n", file:sub(1, 8))
      assert.equal(string.pack(">c4I4I4BB", "IHDR", width, height, 8, 2), file:sub(13, 26))
      local decoded = sbx.host.exec({ support.PYTHON, "-c", DECODER }, { stdin = file })
      assert.equal(noise, decoded.stdout, decoded.stderr)
    end
  end)

  it("names what is wrong with a picture", function()
    for message, picture in pairs {
      ["2 by 1 RGB pixels take 6 bytes, not 3"] = { width = 2, height = 1, pixels = "abc" },
      ["width must be a whole number from 1 to 16384"] = { width = 0, height = 1, pixels = "" },
      ["height must be a whole number"] = { width = 1, pixels = "abc" },
      ["pixels must be a string"] = { width = 1, height = 1, pixels = { 1, 2, 3 } },
    } do
      support.assert_contains(support.raised(sbx.png.encode, picture), message)
    end
  end)
end)
