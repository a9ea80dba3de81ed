-- Files and trees, in and out.
local sbx = require "sbx"
local support = require "support"

local ALL_BYTES = support.ALL_BYTES

local function code_of(_, _, code)
  return code
end

describe("a sandbox's", function()
  local box

  setup(function()
    box = sbx.sandbox { image = support.BASE, user = "1000:1000", cwd = "/work" }
  end)

  teardown(function()
    box:close()
  end)

  local function sh(script)
    local result = box:exec(script)
    assert(result.ok, result.stderr)
    return result.stdout
  end

  describe("files", function()
    it("keep every byte, whether empty or of 50 MiB", function()
      for _, content in ipairs { ALL_BYTES, "", ALL_BYTES:rep(50 * 4096) } do
        assert(box:write("/tmp/deep/er/file", content))
        assert.equal(sbx.sha256(content), sh("sha256sum /tmp/deep/er/file"):sub(1, 64))
        assert.is_true(content == box:read "/tmp/deep/er/file")
      end
    end)

    it("may have any name, and share the commands' folder", function()
      for _, name in ipairs { "a b", "'q\"", "100%s", "c:d", "-rf", "日本語", "new\nline", "\xff" } do
        assert(box:write("names/" .. name, name))
        assert.equal(name, box:exec({ "cat", "./names/" .. name }).stdout)
        assert.equal(name, box:read("/work/names/" .. name))
        assert.equal(name, box:export("names"):read(name))
      end
    end)

    it("keep their mode when they are written again", function()
      sh "touch script; chmod 750 script"
      assert(box:write("script", "#!/bin/sh\necho ran"))
      assert.equal("ran\n750\n", sh "./script; stat -c %a script")
    end)

    it("can be read from /proc, where they have no size", function()
      support.assert_contains(box:read "/proc/version", "Linux")
    end)

    it("give a distinct code for each reason that they cannot be read", function()
      sh "mkdir folder; touch secret; chmod 0 secret; mkfifo fifo; ln -s loop loop"
      sh "head -c 1001 /dev/zero > large; truncate -s 3G sparse"
      for path, expected in pairs {
        missing = "not_found",
        folder = "is_folder",
        secret = "denied",
        fifo = "is_pipe",
        ["/dev/zero"] = "is_device",
        large = "too_large",
        sparse = "too_large",
        loop = "bad_path",
        ["large/below"] = "not_folder",
      } do
        local bytes, message, code = box:read(path, { max_bytes = 1000 })
        assert.same({ nil, expected }, { bytes, code })
        support.assert_contains(message, path)
      end
      assert.equal(1001, #box:read("large", { max_bytes = 1001 }))
    end)

    it("give a code for each reason that they cannot be written", function()
      sh "mkdir -p taken; mkfifo pipe; touch plain"
      assert.equal("is_folder", code_of(box:write("taken", "x")))
      assert.equal("is_pipe", code_of(box:write("pipe", "x")))
      assert.equal("not_folder", code_of(box:write("plain/below", "x")))
      assert.equal("denied", code_of(box:write("/etc/new", ("x"):rep(8 << 20))))
    end)

    it("can be written again after the working folder was locked or removed", function()
      local other <close> = sbx.sandbox { image = support.BASE, cwd = "/work" }
      assert.is_true(other:exec("chmod 644 .").ok)
      assert.is_true(other:exec("chmod 755 /work; rm -r /work").ok)
      assert.equal("not_found", code_of(other:export "/work"))
      assert(other:write("file", "back"))
      assert.equal("back", other:exec("cat /work/file").stdout)
    end)

    it("are found in a working folder that was removed and made again", function()
      local other <close> = sbx.sandbox { image = support.BASE, cwd = "/work" }
      assert.is_true(other:exec("cd /; rm -r /work; mkdir /work; echo new > /work/file").ok)
      assert.equal("new\n", other:read "file")
      assert.equal("new\n", other:exec("cat file").stdout)
    end)
  end)

  describe("trees", function()
    it("go in and out with their modes, links and empty folders", function()
      local source <close> = support.folder { ["a/b/data"] = ALL_BYTES, empty = "" }
      local script = "mkdir hollow; ln -s b/data a/link; echo > run; chmod 751 run"
      assert(sbx.host.exec({ "sh", "-c", script }, { cwd = source.path }).ok)
      assert.same({ files = 3, bytes = 257, skipped = {} }, box:upload(source.path, "/tmp/tree"))
      assert.equal("751\nb/data\n", sh "cd /tmp/tree; stat -c %a run; readlink a/link; cd hollow")

      local target <close> = support.folder()
      assert(box:download("/tmp/tree", target.path .. "/copy"))
      local original = sbx.fs.tree(source.path).entries
      assert.same(original, sbx.fs.tree(target.path .. "/copy").entries)
      assert.same(original, box:export("/tmp/tree").entries)
    end)

    it("may be a single file", function()
      local host <close> = support.folder { one = "1" }
      assert(box:upload(host.path .. "/one", "/tmp/single/one"))
      assert(box:download("/tmp/single/one", host.path .. "/back/two"))
      assert.equal("1", sbx.fs.read(host.path .. "/back/two"))
      assert.equal("not_folder", code_of(box:export "/tmp/single/one"))
    end)

    it("are laid over what is there, replacing a link and not following it", function()
      sh "mkdir over; echo kept > over/old; echo safe > victim; ln -s ../victim over/new"
      assert(box:upload(sbx.tree { new = "written" }, "over"))
      assert.equal("kept\nwrittensafe\n", sh "cat over/old over/new victim")
    end)

    it("can be taken in part, without entering what is left out", function()
      sh "mkdir -p part/src part/cache; cd part; touch a.py src/b.py c.txt; chmod 0 cache"
      local tree = box:export("part", { include = { "*.py" }, exclude = { "cache" } })
      assert.same({ "a.py", "src/b.py" }, tree:paths())
      assert.equal("denied", code_of(box:export "part"))
      assert.equal("not_found", code_of(box:export "absent"))
    end)

    it("write nothing outside the target, and no device or outward link in it", function()
      sh [[mkdir -p evil/sub; cd evil; echo fine > file; mkfifo fifo
           ln -s /etc/passwd absolute; ln -s ../../outside sub/climbs; ln -s . here
           ln -s here/.. sneaks; ln -s ../file sub/inside]]
      local host <close> = support.folder()
      local done = assert(box:download("evil", host.path .. "/target"))
      table.sort(done.skipped)
      assert.same({ "absolute", "fifo", "sneaks", "sub/climbs" }, done.skipped)
      local expected = { "target/file", "target/here", "target/sub/inside" }
      assert.same(expected, sbx.fs.tree(host.path):paths())
    end)

    it("do not follow a link that is already in the target", function()
      sh "mkdir -p through/out; echo x > through/out/file"
      local host <close> = support.folder { ["outside/kept"] = "", ["target/kept"] = "" }
      assert(sbx.host.exec({ "ln", "-s", "../outside", host.path .. "/target/out" }).ok)
      assert.equal("not_folder", code_of(box:download("through", host.path .. "/target")))
      assert.same({ "kept" }, sbx.fs.list(host.path .. "/outside"))
    end)

    it("stop at their limits while they stream", function()
      sh "mkdir many big; cd many; seq 5000 | xargs touch; truncate -s 3G ../big/sparse"
      local host <close> = support.folder()
      assert.equal("too_many", code_of(box:download("many", host.path, { max_entries = 100 })))
      assert.is_true(#sbx.fs.list(host.path) <= 100)
      assert.equal("too_large", code_of(box:download("big", host.path)))
      assert.is_nil(sbx.fs.kind(host.path .. "/sparse"))
      assert.equal(5000, #box:export("many"):paths())
    end)

    it("are refused by their size before a byte is sent, and tell their sizes", function()
      sh "mkdir -p sized/in; cd sized; for n in $(seq 50); do echo >$n; done"
      sh "truncate -s 2G sized/in/hole"
      local host <close> = support.folder()
      assert.equal("too_large", code_of(box:download("sized", host.path)))
      assert.same({}, sbx.fs.list(host.path))
      local sizes = box:sizes("sized", { include = { "1", "in/*" }, max_bytes = "3g" })
      assert.same({ ["1"] = 1, ["in/hole"] = 2 << 30 }, sizes)
      assert.equal("too_large", code_of(box:sizes "sized"))
      assert.equal("not_found", code_of(box:sizes "missing"))
    end)

    it("are copied as far as any other fault", function()
      sh "mkdir -p partial/$(printf 'd/%.0s' $(seq 300))"
      local host <close> = support.folder()
      assert.equal("bad_path", code_of(box:download("partial", host.path)))
      assert.same({ "d" }, sbx.fs.list(host.path))
    end)

    it("stop at a depth that no real project has", function()
      sh "mkdir -p abyss/$(printf 'd/%.0s' $(seq 300))"
      assert.equal("bad_path", code_of(box:export "abyss"))
      assert.equal(
        "bad_path",
        code_of(box:upload(sbx.tree { [("d/"):rep(300) .. "f"] = "" }, "in"))
      )
    end)

    it("raise when the host's side is at fault", function()
      local failure = support.raised(box.upload, box, "/no/such/folder", "/tmp/x")
      assert.equal("not_found", failure.code)
      support.assert_contains(failure, "/no/such/folder")
    end)
  end)
end)
