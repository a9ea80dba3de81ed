-- Trees that are too large for memory, and so keep their files on disk.
local Secrets = require "sbx.trial.secrets"
local sbx = require "sbx"
local support = require "support"
local trees = require "sbx.host.tree"

local MIB = 1 << 20

local function heap()
  collectgarbage()
  collectgarbage()
  return collectgarbage "count" * 1024
end

local function open_spools()
  local listing = sbx.host.exec { "sh", "-c", "ls -l /proc/$PPID/fd" }
  return select(2, listing.stdout:gsub("sbx%-lua%.%w+ %(deleted%)", ""))
end

describe("a large tree", function()
  local plain, archive, tree

  setup(function()
    plain = sbx.tree { empty = "", small = "text" }
    for name in ("abc"):gmatch "." do
      plain:write("big/" .. name, (support.ALL_BYTES .. name):rep(9 * 4096), tonumber("755", 8))
    end
    archive = sbx.archive.pack(plain)
  end)

  before_each(function()
    tree = sbx.archive.unpack(archive)
  end)

  it("takes no memory, and no disk once it is gone", function()
    local before, spools = heap(), open_spools()
    local other = sbx.archive.unpack(archive)
    assert.same({ plain:hash(), plain:size "big/a" }, { other:hash(), other:size "big/a" })
    assert.is_true(heap() - before < MIB)
    assert.equal(spools + 1, open_spools())
    other = nil -- luacheck: ignore
    heap()
    assert.equal(spools, open_spools())
  end)

  it("reads as a plain table does", function()
    for path, entry in pairs(plain.entries) do
      local copy = {}
      for key, value in pairs(tree.entries[path]) do
        copy[key] = value
      end
      assert.is_true(copy.data == entry.data and tree.entries[path].data == entry.data)
      assert.same({ entry.kind, entry.mode }, { copy.kind, copy.mode })
      assert.is_nil(tree.entries[path].target)
    end
    assert.is_true(sbx.archive.pack(tree) == archive)
  end)

  it("is changed as a plain table is", function()
    tree:hash()
    tree.entries["big/a"].data = "new"
    tree.entries["big/b"].mode = 0
    tree:write("big/c", "newer")
    assert.same({ "new", 3 }, { tree:read "big/a", tree:size "big/a" })
    assert.equal(tonumber("755", 8), tree.entries["big/c"].mode)
    assert.equal(sbx.archive.unpack(sbx.archive.pack(tree)):hash(), tree:hash())
    tree.entries["big/b"].data = nil
    assert.is_nil(tree:read "big/b")
  end)

  it("takes the bytes that `rawset` gives an entry", function()
    tree:hash()
    rawset(tree.entries["big/a"], "data", "new")
    assert.equal("new", sbx.archive.unpack(sbx.archive.pack(tree)):read "big/a")
    assert.not_equal(plain:hash(), tree:hash())
  end)

  it("is copied by a script that uses `next`, with or without the metatables", function()
    local function copy_of(value, with_metatables)
      if type(value) ~= "table" then
        return value
      end
      local copy = {}
      for key, member in next, value do
        copy[key] = copy_of(member, with_metatables)
      end
      return setmetatable(copy, with_metatables and copy_of(getmetatable(value)) or nil)
    end
    local full, bare = sbx.tree(), sbx.tree()
    full.entries, bare.entries = copy_of(tree.entries, true), copy_of(tree.entries)
    assert.is_true(full.entries["big/a"].data == plain:read "big/a")
    assert.is_true(bare:read "big/a" == plain:read "big/a")
    assert.same({ plain:hash(), plain:hash() }, { full:hash(), bare:hash() })
    assert.is_true(sbx.archive.pack(bare) == archive)
  end)

  it("has in JSON what a plain entry has", function()
    local path = "big/a"
    assert.is_true(sbx.json.encode(tree.entries[path]) == sbx.json.encode(plain.entries[path]))
  end)

  it("lends entries that outlive it", function()
    local other = sbx.tree()
    other.entries.moved, tree = tree.entries["big/b"], nil
    heap()
    assert.is_true(other:read "moved" == plain:read "big/b")
  end)

  it("has the same archive in a file, and is refused if that is cut short", function()
    local folder <close> = support.folder()
    local path = folder.path .. "/new/tree.tar"
    trees.pack_into(tree, path)
    assert.is_true(sbx.fs.read(path) == archive)
    assert.equal(plain:hash(), trees.unpack_from(path):hash())
    sbx.fs.write(path, archive:sub(1, 10 * MIB))
    assert.equal("bad_archive", select(3, trees.unpack_from(path)))
  end)

  it("raises if there is no room for it, which is not the archive's fault", function()
    local folder <close> = support.folder()
    sbx.fs.write(folder.path .. "/tree.tar", archive)
    sbx.fs.write(
      folder.path .. "/script.lua",
      [[local sbx = require "sbx"
      print(select(2, pcall(sbx.archive.unpack, sbx.fs.read "tree.tar")).code)]]
    )
    local limited = 'trap "" XFSZ; ulimit -f 1000; exec "$0" script.lua'
    local result = sbx.host.exec({ "sh", "-c", limited, support.PROGRAM }, { cwd = folder.path })
    assert.equal("spool_failed\n", result.stdout, result.stderr)
  end)

  it("loses a secret wherever a chunk ends", function()
    local secrets, parts, saved = Secrets.new(), {}, nil
    secrets:add "s3cret-value"
    secrets:add "s3cret-value/longer"
    for shift = 1, 150 do
      parts[shift] = ("\0"):rep(65536 - 20) .. "s3cret-value/longer"
    end
    local text = table.concat(parts) .. ("s3cret\\-value"):rep(20000)
    local files = secrets:guard {
      write = function(_, content)
        saved = content
      end,
    }
    files.write("a.tar", sbx.archive.unpack(sbx.archive.pack(sbx.tree { ["s3cret-value"] = text })))
    assert.is_true(saved:read "[hidden]" == secrets:hide(text))
  end)
end)
