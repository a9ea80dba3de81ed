local sbx = require "sbx"
local support = require "support"

local function python_tar(members)
  local script = [[
import io, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz") as archive:
    for name, kind, size in %s:
        member = tarfile.TarInfo(name)
        member.type, member.size, member.linkname = kind, size, "/etc/passwd"
        archive.addfile(member, io.BytesIO(bytes(size)))]]
  local result = sbx.host.exec { support.PYTHON, "-c", script:format(members) }
  assert(result.ok, result.stderr)
  return result.stdout
end

describe("a tree", function()
  it("refuses paths that could leave it", function()
    for _, path in ipairs { "", "/abs", "../up", "a/../b", "a//b", "./a", "a/", "nul\0" } do
      assert.equal("invalid", support.raised(sbx.tree, { [path] = "x" }).code, path)
    end
  end)

  it("is laid over another, winning where a file meets a folder", function()
    local lower = sbx.tree { kept = "1", both = "old", ["was/folder"] = "2", file = "3" }
    local merged =
      lower:overlay(sbx.tree { both = "new", was = "now a file", ["file/below"] = "4" })
    assert.same({ "both", "file/below", "kept", "was" }, merged:paths())
    assert.same({ "new", "old" }, { merged:read "both", lower:read "both" })
  end)

  it("has a hash of its names, contents and executable bits", function()
    local hash = sbx.tree({ a = "1" }):hash()
    assert.equal(hash, sbx.tree():write("a", "1", tonumber("664", 8)):hash())
    assert.not_equal(hash, sbx.tree():write("a", "1", tonumber("755", 8)):hash())
    assert.not_equal(hash, sbx.tree({ a = "2" }):hash())
    assert.not_equal(hash, sbx.tree({ b = "1" }):hash())
  end)
end)

describe("an archive", function()
  it("gives back the tree that was packed, with long names and any bytes in them", function()
    local tree = sbx.tree { [("long/"):rep(40) .. "ü"] = "\0\1", ["\xff"] = "", ["a b"] = "c" }
    tree.entries.link = { kind = "link", mode = tonumber("777", 8), target = "../ü" }
    assert.same(tree.entries, sbx.archive.unpack(sbx.archive.pack(tree)).entries)
    assert.same({}, sbx.archive.unpack(sbx.archive.pack(sbx.tree())).entries)
  end)

  it("may be compressed, and start its names with ./", function()
    local archive = python_tar "[('.', b'5', 0), ('./dir/', b'5', 0), ('./dir/é', b'0', 3)]"
    assert.equal("\0\0\0", sbx.archive.unpack(archive):read "dir/é")
  end)

  it("is refused for what is unsafe, too much or broken", function()
    for expected, archives in pairs {
      bad_path = { python_tar "[('../up', b'0', 0)]", python_tar "[('/abs', b'0', 0)]" },
      is_device = { python_tar "[('fifo', b'6', 0)]", python_tar "[('hard', b'1', 0)]" },
      too_large = { python_tar "[('bomb', b'0', 2 << 20)]" },
      too_many = { python_tar "[(str(n), b'0', 0) for n in range(11)]" },
      bad_archive = {
        ("not a tar "):rep(99),
        sbx.archive.pack(sbx.tree { a = ("x"):rep(9999) }):sub(1, 2000),
      },
    } do
      for _, archive in ipairs(archives) do
        local tree, _, code = sbx.archive.unpack(archive, { max_bytes = "1m", max_entries = 10 })
        assert.same({ nil, expected }, { tree, code })
      end
    end
  end)

  it("cannot write through a link of its own when it is saved", function()
    local folder <close> = support.folder()
    local tree = sbx.archive.unpack(python_tar "[('link', b'2', 0), ('link/file', b'0', 1)]")
    assert.same({ "link" }, tree:save(folder.path).skipped)
    assert.equal("folder", sbx.fs.tree(folder.path).entries.link.kind)
  end)
end)
