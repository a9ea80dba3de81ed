-- A sandbox whose root can do what a usual container's can, and commands of other users.
local sbx = require "sbx"
local support = require "support"

local IN_A_POD = os.getenv "SBX_ENGINE" == "kubernetes"

-- Docker's default set, less MKNOD and NET_RAW.
local CONTAINER_SET = "00000000a00405fb"

local WITH_USERS = {
  dockerfile = ([[
FROM %s
RUN groupadd --gid 2000 crew && useradd --create-home --uid 1500 --groups crew deploy
]]):format(support.BASE.from),
}

local function open(options)
  options.image = options.image or WITH_USERS
  options.capabilities = options.capabilities or "container"
  return sbx.sandbox(options)
end

local function output(box, command, options)
  local result = box:exec(command, options)
  assert(result.ok, result.stderr)
  return (result.stdout:gsub("\n$", ""))
end

local function count_others(box)
  return tonumber(output(box, "set -- /proc/[0-9]*; echo $#")) - 2
end

local function assert_unknown_user(failure, user)
  assert.same({ "unknown_user", "caller" }, { failure.code, failure.blame })
  support.assert_contains(failure, ("no user '%s'"):format(user))
end

describe("a sandbox without capabilities", function()
  it("runs a command as its own user by any name, whatever /etc/passwd has become", function()
    local box <close> = open { capabilities = "none" }
    output(box, "sed -i s/^root:x:0/root:x:7/ /etc/passwd")
    for _, user in ipairs { "root", 0, "0:0" } do
      assert.equal("0", output(box, "id -u", { user = user }))
    end
  end)

  it("refuses any other, and says what it would take", function()
    local box <close> = open { capabilities = "none" }
    for _, user in ipairs { "deploy", "root:crew", "absent" } do
      for _, call in ipairs { box.exec, box.spawn } do
        local failure = support.raised(call, box, "true", { user = user })
        assert.same({ "invalid", "caller" }, { failure.code, failure.blame })
        support.assert_contains(failure, 'capabilities = "container"')
      end
    end
  end)

  it("names a user or group that its image lacks", function()
    for _, user in ipairs { "absent", "deploy:absent" } do
      assert_unknown_user(support.raised(open, { capabilities = "none", user = user }), user)
    end
  end)
end)

if IN_A_POD then
  it("a pod refuses capabilities by name", function()
    local failure = support.raised(open, {})
    assert.equal("unsupported", failure.code)
    support.assert_contains(failure, 'capabilities = "container"')
  end)
  return
end

describe("a sandbox with a container's capabilities", function()
  local box

  setup(function()
    box = open {}
  end)

  teardown(function()
    box:close()
  end)

  after_each(function()
    box:kill_all()
  end)

  it("gives root those and no others, and still filters system calls", function()
    local status = output(box, { "cat", "/proc/self/status" })
    local sets = { Inh = "0+", Prm = CONTAINER_SET, Bnd = CONTAINER_SET, Amb = "0+" }
    for set, expected in pairs(sets) do
      assert.matches(("Cap%s:\t%s\n"):format(set, expected), status)
    end
    assert.matches("NoNewPrivs:%s*0\nSeccomp:%s*2\n", status)
    output(box, "useradd new && touch /tmp/given && chown new /tmp/given && chroot / true")
    assert.equal("new", output(box, "su new -c 'id -un'"))
  end)

  it("refuses devices, raw sockets, mounts and the kernel's settings", function()
    for _, command in ipairs {
      "mknod /tmp/disk b 8 0",
      "perl -MSocket -e 'socket S, AF_INET, SOCK_RAW, 1 or die $!'",
      "mount -t tmpfs none /mnt",
      "hostname other",
    } do
      assert.is_false(box:exec(command).ok, command)
    end
    assert.equal("", output(box, "find /proc/sys /proc/irq /sys/fs/cgroup -type f -writable"))
  end)

  it("runs a command as another user, with their groups and home and no capability", function()
    local script = "echo $(id -u) $(id -G) $HOME $(grep CapPrm /proc/self/status) > /dev/stdout"
    for user, expected in pairs {
      deploy = "1500 1500 2000 /home/deploy",
      [1500] = "1500 1500 2000 /home/deploy",
      ["deploy:mail"] = "1500 8 /home/deploy",
      ["4321:4321"] = "4321 4321 /.sbx/home",
    } do
      assert.equal(expected .. " CapPrm: " .. ("0"):rep(16), output(box, script, { user = user }))
    end
    local process <close> =
      box:spawn("id -un; echo $HOME", { user = "deploy", env = { HOME = "/" } })
    assert.equal("deploy\n/\n", process:wait().stdout)
  end)

  it("lets set-user-id programs work, and any user listen on port 80", function()
    output(box, "install -m 4755 /usr/bin/id /tmp/id")
    assert.equal("0", output(box, "/tmp/id -u", { user = "deploy" }))
    local listen = "IO::Socket::INET->new(LocalPort => 80, Listen => 1) or die $@"
    output(box, { "perl", "-MIO::Socket", "-e", listen }, { user = "deploy" })
  end)

  it("raises for a user that it lacks, or no longer has", function()
    output(box, "useradd brief")
    output(box, "true", { user = "brief" })
    output(box, "userdel brief")
    for _, call in ipairs { box.exec, box.spawn } do
      assert_unknown_user(support.raised(call, box, "true", { user = "brief" }), "brief")
    end
  end)

  it("starts a user at home if the working folder is closed to them", function()
    assert.equal("/root", output(box, { "pwd" }))
    assert.equal("/home/deploy", output(box, { "pwd" }, { user = "deploy" }))
  end)

  it("ends every user's processes at a time-out, also after PAM has set their limits", function()
    output(
      box,
      "printf 'deploy - %s\\n' 'nofile 500' 'fsize unlimited' >> /etc/security/limits.conf"
    )
    assert.equal("500", output(box, "su - deploy -c 'ulimit -n'"))
    box:spawn({ "sleep", "600" }, { user = "deploy" })
    local process <close> =
      box:spawn("su - deploy -c 'setsid sleep 600 & echo ready; sleep 600'", { timeout = 1 })
    assert.equal("ready", process:read_line())
    assert.is_true(process:wait().timed_out)
    assert.equal(1, count_others(box))
  end)
end)

describe("a sandbox with capabilities whose user is not root", function()
  it("is that user's as it would be without them", function()
    local script = "echo $(id -u) $(id -G) $HOME $PWD $(grep CapEff /proc/self/status)"
    for _, options in ipairs {
      { user = "deploy" },
      { user = "deploy", env = { HOME = "/tmp" } },
      { image = { dockerfile = WITH_USERS.dockerfile .. "USER deploy\nENV HOME=/var/tmp" } },
    } do
      local capable <close> = open(options)
      options.capabilities = "none"
      local closed <close> = open(options)
      assert.matches("^1500 1500 2000 /", output(closed, script))
      assert.equal(output(closed, script), output(capable, script))
    end
  end)

  it("runs a command as root, and moves files as its own user", function()
    local box <close> = open { user = "deploy" }
    local script = "echo $HOME; install -m 600 -o mail /etc/hosts /etc/secret"
    assert.equal("/root", output(box, script, { user = "root" }))
    assert(box:write("written/file", "x"))
    assert(box:upload(sbx.tree { ["folder/file"] = "x" }, "uploaded"))
    assert.equal("deploy:deploy", output(box, "find written uploaded -printf '%u:%g\n' | uniq"))
    assert.equal("denied", select(3, box:read "/etc/secret"))
    assert.equal("denied", select(3, box:write("/etc/new", "x")))
  end)

  it("finds users in files that its own cannot read, and keeps its own HOME", function()
    local box <close> = open { user = "deploy", env = { HOME = "/tmp" } }
    output(box, "useradd new; chmod 600 /etc/passwd", { user = "root" })
    assert.equal("1501", output(box, "id -u", { user = "new" }))
    assert.equal("/tmp", output(box, "echo $HOME", { user = "deploy" }))
  end)

  it("names a user that its image lacks", function()
    assert_unknown_user(support.raised(open, { user = "absent" }), "absent")
  end)

  it("pauses and kills every user's processes", function()
    local box <close> = open { user = "deploy" }
    for _, user in ipairs { "root", "nobody" } do
      output(
        box,
        "setsid sh -c 'while :; do echo >> /tmp/$0; done' " .. user .. " &",
        { user = user }
      )
    end
    local function ticks()
      return #(box:read "/tmp/root" or "") * #(box:read "/tmp/nobody" or "")
    end
    support.eventually(function()
      return ticks() > 0
    end)
    box:pause()
    local frozen = ticks()
    output(box, { "sleep", "0.2" })
    assert.equal(frozen, ticks())
    box:kill_all()
    assert.equal(0, count_others(box))
  end)

  for name, script in pairs {
    ["one file"] = "exec cat /dev/zero > /tmp/fill",
    ["a private folder"] = [[mkdir -m 700 /tmp/private
      while :; do head -c 1M /dev/zero > /tmp/private/$((i += 1)); done]],
    ["files that are open but deleted"] = [[while :; do
      (exec 3> /tmp/gone; rm /tmp/gone; head -c 8M /dev/zero >&3; sleep 600 &); done]],
  } do
    it("holds the disk limit when another user writes to " .. name, function()
      local box <close> = open { user = "deploy", limits = { disk = "32m" } }
      local through_pam = { "su", "nobody", "--shell=/bin/sh", "--command", script }
      local result = box:exec(through_pam, { user = "root", timeout = 60 })
      assert.same({ true, false }, { result.disk_full, result.timed_out })
    end)
  end
end)
