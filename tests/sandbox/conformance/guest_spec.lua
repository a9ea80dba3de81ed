-- No command can stop, slow or blind the guest, which would turn a failure into an error.
local sbx = require "sbx"
local support = require "support"

local IN_A_POD = os.getenv "SBX_ENGINE" == "kubernetes"

local KINDS = { ["closed, as root"] = {}, ["closed, as a user"] = { user = 4321 } }
if not IN_A_POD then
  KINDS["with capabilities"] = { capabilities = "container" }
  KINDS["with capabilities and a user"] = { capabilities = "container", user = 4321 }
end

-- Perl knows no system call by name.
local CALLS = [[my ($ptrace, $prctl) = `uname -m` =~ /x86_64/ ? (101, 157) : (117, 167);
  my ($PTRACE_SEIZE, $PR_SET_PTRACER) = (0x4206, 0x59616d61); $| = 1;]]

local function count_others(box)
  return tonumber(box:exec("set -- /proc/[0-9]*; echo $#").stdout) - 2
end

for kind, options in pairs(KINDS) do
  describe("the guest of a sandbox " .. kind, function()
    local users = { options.user or 0 }
    if options.capabilities and options.user then
      table.insert(users, 0)
    end
    local box

    setup(function()
      options.image = support.BASE
      box = sbx.sandbox(options)
    end)

    teardown(function()
      box:close()
    end)

    after_each(function()
      box:kill_all()
    end)

    it(
      "keeps its limits and its place in the queues, while commands may change their own",
      function()
        for _, user in ipairs(users) do
          for _, command in ipairs {
            "prlimit --nofile=3:3 --pid %s",
            "renice -n 19 -p %s",
            "chrt --idle --pid 0 %s",
            "taskset --pid 1 %s",
            "ionice --class 3 --pid %s",
          } do
            local refusal = box:exec(command:format(1), { user = user }).stderr
            support.assert_contains(refusal, "Operation not permitted")
            local own = box:exec("sleep 600 & " .. command:format "$!", { user = user })
            assert.is_true(own.ok, own.stderr)
          end
          for _, command in ipairs {
            "renice -n 19 -g 1",
            "renice -n 19 -u $(id -u)",
            "ionice --class 3 --pgid 1",
            "ionice --class 3 --uid $(id -u)",
          } do
            box:exec(command, { user = user })
          end
        end
        assert.equal("0", box:read("/proc/1/stat"):match("%) " .. ("%S+ "):rep(16) .. "(%S+)"))
        support.assert_lacks(box:exec("ionice --pid 1").stdout, "idle")
      end
    )

    it("cannot be signalled, traced or read", function()
      for _, user in ipairs(users) do
        box:exec("for signal in $(seq 64); do kill -$signal 1; done", { user = user })
        local trace = CALLS .. "print syscall($ptrace, $PTRACE_SEIZE, 1, 0, 0)"
        assert.equal("-1", box:exec({ "perl", "-e", trace }, { user = user }).stdout)
        for _, file in ipairs { "mem", "fd/0", "fd/1" } do
          local result = box:exec("exec 3< /proc/1/" .. file, { user = user })
          support.assert_contains(result.stderr, "Permission denied")
        end
      end
    end)

    it("has no command beside it in the CPU's queue", function()
      for _, user in ipairs(users) do
        for _, policy in ipairs { "--other 0", "--batch 0", "--fifo 1" } do
          local result = box:exec(("chrt %s true"):format(policy), { user = user })
          support.assert_contains(result.stderr, "Operation not permitted")
        end
      end
    end)

    -- A pod cannot hide these files, and its end at the memory limit is the model's doing.
    if not IN_A_POD or options.user then
      it("cannot be made the first to go when memory runs out", function()
        local before = tonumber(box:read "/proc/1/oom_score")
        local script = [[
          for file in /proc/1/oom_score_adj /proc/1/task/1/oom_score_adj; do echo 1000 > $file; done
          for file in /proc/1/oom_adj /proc/1/task/1/oom_adj; do echo 15 > $file; done]]
        box:exec(script, { user = users[#users] })
        assert.near(before, tonumber(box:read "/proc/1/oom_score"), 5)
      end)
    end

    it("ends a command that another has traced and never lets go of", function()
      local traced = CALLS .. [[syscall($prctl, $PR_SET_PTRACER, -1); print "$$\n"; sleep 600]]
      local victim <close> = box:spawn { "perl", "-e", traced }
      local tracing = CALLS
        .. [[print syscall($ptrace, $PTRACE_SEIZE, 0 + shift, 0, 0), "\n"; sleep 600]]
      local tracer <close> = box:spawn { "perl", "-e", tracing, victim:read_line() }
      assert.equal("0", tracer:read_line())
      victim:kill()
      assert.equal(9, victim:wait().signal)
    end)
  end)
end

describe("the guest", function()
  it("needs no file that root can replace with a pipe", function()
    local box <close> = sbx.sandbox { image = support.BASE }
    box:exec [[mv /dev/null /dev/old; mv /sys /old; mkdir -p /sys/fs/cgroup
      mkfifo /dev/null /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/memory.peak]]
    assert.equal(8 << 20, box:exec("head -c 8M /dev/zero", { max_output = 10 }).stdout_bytes)
    assert.is_number(box.handle:measure().cpu_seconds)
  end)

  it("still finds processes when root has locked the way to /proc", function()
    local box <close> = sbx.sandbox { image = support.BASE }
    local script = [[
      if (!fork) { setsid; sleep 600 }
      $| = 1; $SIG{USR1} = sub { chmod 0755, "/"; print "unlocked\n" };
      chmod 0, "/proc", "/"; print "locked\n"; sleep 600 while 1]]
    local process <close> = box:spawn { "perl", "-MPOSIX", "-e", script }
    assert.equal("locked", process:read_line())
    process:kill "USR1"
    assert.equal("unlocked", process:read_line())
    process:close()
    assert.equal(0, count_others(box))
  end)

  it("outlives a command that shields itself from the memory limit", function()
    local box <close> = sbx.sandbox { image = support.BASE, limits = { memory = "32m" } }
    local script = "echo 0 > /proc/self/oom_score_adj; tail /dev/zero"
    assert.is_true(box:exec(script).oom_killed)
  end)

  it("keeps a bounded number of descriptors for processes in the background", function()
    local box <close> = sbx.sandbox { image = support.BASE, limits = { pids = 1500 } }
    local oldest = box:exec("sleep 600 & echo $!").stdout:match "%d+"
    local commands = {}
    for position = 1, 1100 do
      commands[position] = "sleep 600 &"
    end
    sbx.parallel(commands, 100, function(command)
      assert.is_true(box:exec(command).ok)
    end)
    local SIGPIPE = 13
    assert.equal(SIGPIPE, box:exec(("echo > /proc/%s/fd/1"):format(oldest)).signal)
  end)
end)
