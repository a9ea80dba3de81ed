-- A sandbox's files, saved as an image that other sandboxes start from.
local sbx = require "sbx"
local support = require "support"

local WITH_FILES = {
  dockerfile = ([[
FROM %s
RUN useradd --create-home --uid 1500 deploy \
 && mkdir -p /old/folder/inner /old/emptied /old/moved/inner /data && cd /old \
 && for name in gone changed linked opened becomes \
    folder/inner/file emptied/file moved/inner/file; \
    do echo old > $name; done && echo old > /data/gone && echo old > /data/stays
VOLUME /data
ENV FROM_IMAGE=yes
WORKDIR /old
]]):format(support.BASE.from),
}

local function open(options)
  options.image = options.image or WITH_FILES
  return sbx.sandbox(options)
end

local function output(box, command, options)
  local result = box:exec(command, options)
  assert(result.ok, result.stderr)
  return (result.stdout:gsub("\n$", ""))
end

---All that can be told of the files, but for what differs between any two copies of a file.
local function listing(box, folders)
  local script = [[
    find %s \( -type d -printf '%%p %%M %%U:%%G %%T@\n' \) \
      -o -printf '%%p %%M %%U:%%G %%T@ %%s %%n %%l\n' | sort
    find %s -type f -size -2M -readable -exec sha256sum {} + | sort]]
  return output(box, script:format(folders, folders))
end

if os.getenv "SBX_ENGINE" == "kubernetes" then
  describe("a pod", function()
    it("refuses a snapshot by name, and goes on", function()
      local box <close> = sbx.sandbox { image = support.BASE }
      local _, failure = pcall(box.snapshot, box)
      assert.same({ "unsupported", "caller" }, { failure.code, failure.blame })
      support.assert_contains(failure, "the kubernetes engine has no snapshots")
      assert.equal("on", output(box, "echo on"))
    end)
  end)
  return
end

describe("a snapshot", function()
  it("keeps owners, modes, times, links and deletions", function()
    local box <close> = open { capabilities = "container" }
    output(
      box,
      [[set -e
      rm -r gone folder emptied becomes; mkdir emptied becomes; mv moved elsewhere
      touch -r changed /tmp/time; echo new > changed; touch -r /tmp/time changed
      ln linked linked-too; chmod 4751 opened
      mkdir -p /new/deep; cd /new; echo one > one; ln one deep/two; ln -s nowhere link; mkfifo pipe
      echo secret > locked; chown 1500:77 locked deep; chmod 0 locked; chmod 3750 deep
      chown -h 12:34 link; echo odd > "$(printf 'a\nb \377')"; : > .wh.one
      touch -h -d '2001-02-03 04:05:06.123456789' one link deep .]]
    )
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot, capabilities = "container" }
    assert.equal(listing(box, "/old /new"), listing(copy, "/old /new"))
    assert.is_true(copy:exec("test /new/one -ef /new/deep/two -a linked -ef linked-too").ok)
  end)

  it("gives no file the default ACL that its folder got later", function()
    local box <close> = open {}
    output(
      box,
      [[set -e; mkdir /data/shared; cd /data; touch shared/before
      acl=$(printf 'user::rwx\nuser:0:rwx\ngroup::r-x\nmask::rwx\nother::r-x')
      tar -cf - --format=pax --no-recursion --pax-option="SCHILY.acl.default:=$acl" shared |
        tar -x --acls; touch shared/after]]
    )
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot }
    for _, each in ipairs { box, copy } do
      local marked = "cd /data/shared; touch new; ls -l | grep '^-.*+' | sed 's/.* //'"
      assert.equal("after\nnew", output(each, marked))
    end
  end)

  it("keeps a path of the greatest length", function()
    local tmpfs = { ["/tmp"] = "1m" }
    local box <close> = open { tmpfs = tmpfs }
    local folder = "/tmp" .. ("/" .. ("d"):rep(199)):rep(20)
    local path = folder .. "/" .. ("f"):rep(4094 - #folder)
    output(box, ("mkdir -p %s && echo long > %s"):format(folder, path))
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot, tmpfs = tmpfs }
    assert.equal("long", output(copy, { "cat", path }))
  end)

  it("keeps the holes of a sparse file", function()
    local box <close> = open {}
    output(box, "truncate -s 1G holes; echo middle >> holes; truncate -s 3G holes")
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot }
    assert.equal(tostring(3 << 30), output(copy, "stat -c %s holes"))
    assert.is_true(tonumber(output(copy, "stat -c %b holes")) < 1000)
    assert.equal("middle", output(copy, "tail -c +$((1024 * 1024 * 1024 + 1)) holes | head -c 6"))
  end)

  it("keeps what a user without capabilities has locked, and leaves it locked", function()
    local box <close> = open { user = "deploy", cwd = "/work" }
    output(box, "mkdir a; echo hidden > a/b; chmod 0 a/b a")
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot, user = "deploy", cwd = "/work" }
    for _, each in ipairs { box, copy } do
      local script = "stat -c '%a %U' a; chmod 700 a; stat -c %a a/b; chmod 600 a/b; cat a/b"
      assert.equal("0 deploy\n0\nhidden", output(each, script))
    end
  end)

  it("gives a copy no more rights than any sandbox has", function()
    local box <close> = open { capabilities = "container", tmpfs = { ["/tmp"] = "1m" } }
    output(box, "echo secret > /tmp/locked; chown 77 /tmp/locked; chmod 600 /tmp/locked")
    local snapshot <close> = box:snapshot()
    for _, user in ipairs { "root", "deploy" } do
      local copy <close> = open { image = snapshot, user = user }
      local plain <close> = open { user = user }
      local script = "id; echo $HOME; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status"
      assert.equal(output(plain, script), output(copy, script))
      assert.equal("denied", select(3, copy:read "/tmp/locked"))
    end
  end)

  it("keeps volumes and tmpfs, whether or not the copy has a tmpfs there", function()
    local tmpfs = { ["/tmp"] = "8m", ["/old/folder"] = "8m" }
    local box <close> = open { tmpfs = tmpfs }
    output(box, "rm /data/gone; for at in /data /tmp /old/folder; do echo new > $at/new; done")
    local snapshot <close> = box:snapshot()
    local folders = "/data /tmp /old/folder"
    for _, options in ipairs { { image = snapshot, tmpfs = tmpfs }, { image = snapshot } } do
      local copy <close> = open(options)
      assert.equal(listing(box, folders), listing(copy, folders))
    end
  end)

  it("keeps the home folder of a read-only sandbox", function()
    local box <close> = open { image = support.BASE, read_only = true }
    output(box, "echo kept > ~/note")
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot, read_only = true }
    assert.equal("kept", output(copy, "cat ~/note"))
  end)

  it("stays as it was, whatever the sandbox and its copies do", function()
    local box <close> = open {}
    output(box, "echo first > file; exec 3>> file; (sleep 0.3; echo late >&3) > /dev/null 2>&1 &")
    local snapshot <close> = box:snapshot()
    local before = output(box, "cat file")
    output(box, "echo second >> file; rm changed; until grep -q late file; do sleep 0.05; done")
    local one <close> = open { image = snapshot }
    local saved = output(one, "cat file")
    assert.is_true(saved == "first" or saved == before)
    output(one, "echo third >> file")
    local other <close> = open { image = snapshot }
    assert.equal(saved .. "\nold", output(other, "cat file changed"))
  end)

  it("has no processes, and leaves those of the sandbox running or stopped", function()
    local box <close> = open {}
    local pids = output(box, "for i in 1 2; do sleep 99 > /dev/null 2>&1 & echo $!; done")
    local running, stopped = pids:match "(%d+)\n(%d+)"
    output(box, "kill -STOP " .. stopped)
    local snapshot <close> = box:snapshot()
    local function is_stopped(pid)
      return box:exec({ "grep", "-q", "^State:.T", "/proc/" .. pid .. "/status" }).ok
    end
    assert.same({ false, true }, { is_stopped(running), is_stopped(stopped) })
    local copy <close> = open { image = snapshot }
    assert.equal("2", output(copy, "set -- /proc/[0-9]*; echo $#"))
  end)

  it("has its image's settings, and none of the sandbox's options or of its guest", function()
    local box <close> = open { env = { TOKEN = "secret" }, network = { allow = {} } }
    output(box, "echo lent > /dev/shm/lent; echo planted > /.sbx/planted")
    output(box, "rm /.sbx/sbx-guest; echo broken > /.sbx/sbx-guest")
    local snapshot <close> = box:snapshot()
    local copy <close> = open { image = snapshot }
    local plain <close> = open {}
    local script = "echo $FROM_IMAGE $TOKEN $PWD; ls -A /dev/shm /.sbx; cat /etc/resolv.conf; true"
    assert.equal(output(plain, script), output(copy, script))
    assert.equal("/old", snapshot:config().cwd)
  end)

  it("neither takes from a mount of the host nor writes to one", function()
    local folder <close> = sbx.fs.temporary_folder()
    sbx.fs.write(folder.path .. "/of-host", "")
    assert(sbx.host.exec({ "chmod", "777", folder.path }).ok)
    local box <close> = open { mounts = { { source = folder.path, target = "/first" } } }
    output(box, "mkdir /second; echo new > /second/new")
    local snapshot <close> = box:snapshot()
    local mounts = { { source = folder.path, target = "/second", writable = true } }
    local copy <close> = open { image = snapshot, mounts = mounts }
    assert.equal("/second/of-host", output(copy, "find /first /second -type f 2> /dev/null; true"))
  end)

  it("can be taken of a copy, with a user that only the snapshot has", function()
    local box <close> = open { capabilities = "container" }
    output(box, "useradd --create-home later; echo 1 > /first; rm gone")
    local first <close> = box:snapshot()
    box:close()
    local copy <close> = open { image = first, user = "later" }
    first:close()
    output(copy, "echo 2 > ~/second")
    local second <close> = copy:snapshot()
    copy:close()
    local last <close> = open { image = second, user = "later" }
    assert.equal("1\n2\nlater", output(last, "cat /first ~/second; test ! -e gone && id -un"))
  end)

  it("copes with whatever a root can make of its files, or blames that root", function()
    local oddities = {
      "cd /tmp; for i in $(seq 600); do mkdir d; cd d; done",
      "cd /tmp; for i in $(seq 30); do mkdir $(printf %0200d 0); cd -P 0*; done",
      "cp -a /etc /other; rm -rf /etc; ln -s other /etc",
      "rm -rf /old /.sbx; echo > /.sbx; chmod 0 /",
      "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => q(/tmp/socket), Listen => 1)'",
    }
    for _, oddity in ipairs(oddities) do
      local box <close> = open { capabilities = "container" }
      box:exec(oddity, { cwd = "/" })
      local copied, failure = pcall(function()
        local snapshot <close> = box:snapshot()
        local copy <close> = open { image = snapshot, capabilities = "container" }
        assert.equal("on", output(copy, "echo on"))
      end)
      assert(copied or failure.blame == "model", ("%s: %s"):format(oddity, failure))
      assert.equal("on", output(box, "echo on"))
    end
  end)

  it("goes with a host that is killed", function()
    local killed = support.script [[
      local box = sbx.sandbox { image = BASE }
      box:write("/new", "")
      local snapshot = box:snapshot()
      box:close()
      print(require("sbx.sandbox.engine").session().facts.run)
      io.stdout:flush()
      os.execute "kill -KILL $PPID"]]
    local run = assert(killed.stdout:match "^[%x-]+", killed.stderr)
    assert.equal(0, support.script("sbx.image(BASE)").code)
    local listed = support.sbx_lua({ "ps" }).stdout
    assert.not_matches(run:sub(1, 8) .. "[^\n]*snapshot", listed)
    support.assert_lacks(listed, run)
    assert.not_matches(
      "snapshot",
      table.concat(sbx.fs.list(require("sbx.core").cache_folder()), " ")
    )
  end)

  it("starts nothing once it is closed", function()
    local box <close> = open {}
    local snapshot = box:snapshot()
    snapshot:close()
    snapshot:close()
    local _, failure = pcall(open, { image = snapshot })
    assert.same({ "closed", "caller" }, { failure.code, failure.blame })
  end)
end)
