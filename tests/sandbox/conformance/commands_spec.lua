-- How commands run and end. Like every spec in this folder, it runs on the engine in SBX_ENGINE.
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains
local ALL_BYTES = support.ALL_BYTES

describe("a command", function()
  local box

  setup(function()
    box = sbx.sandbox { image = support.BASE, limits = { memory = "256m" } }
  end)

  teardown(function()
    box:close()
  end)

  after_each(function()
    box:kill_all()
  end)

  local function running(pattern)
    return box:exec({ "sh", "-c", 'cat /proc/[0-9]*/cmdline | tr "\\0" " "' }).stdout:find(pattern)
      ~= nil
  end

  it("gives its output and status", function()
    local result = box:exec "echo out; echo err >&2; exit 3"
    assert.same(
      { false, 3, "out\n", "err\n" },
      { result.ok, result.code, result.stdout, result.stderr }
    )
    assert.is_true(box:exec({ "true" }).ok)
  end)

  it("may have its stderr merged into its stdout, in order", function()
    local result = box:exec("echo a; echo b >&2; echo c", { merge_stderr = true })
    assert.same({ "a\nb\nc\n", "" }, { result.stdout, result.stderr })
  end)

  it("takes a list as it is, with no shell", function()
    assert.equal("$HOME * ; 7\n", box:exec({ "echo", "$HOME", "*", ";", 7 }).stdout)
  end)

  it("takes its own variables and folder, which the next one does not inherit", function()
    assert.equal(
      "a b=c /tmp\n",
      box:exec("echo $X $PWD", { env = { X = "a b=c" }, cwd = "/tmp" }).stdout
    )
    assert.equal("/root\n", box:exec("echo $X $PWD").stdout)
  end)

  it("starts with no signal ignored or blocked, and no stray descriptor", function()
    local status = box:exec({ "cat", "/proc/self/status" }).stdout
    assert.truthy(status:find "SigBlk:%s*0+\nSigIgn:%s*0+\n", status)
    assert.equal("0\n1\n2\n3\n", box:exec({ "ls", "/proc/self/fd" }).stdout)
  end)

  describe("with a background child", function()
    it("returns when it exits, and the child lives on", function()
      local result = box:exec "sleep 600 & echo hi"
      assert.same({ true, "hi\n" }, { result.ok, result.stdout })
      support.eventually(function()
        return running "sleep 600"
      end)
    end)

    it("returns though the child keeps printing, and does not break its pipe", function()
      assert.is_true(box:exec("(head -c 50000000 /dev/zero && touch /tmp/printed; yes) &").ok)
      support.eventually(function()
        return box:read "/tmp/printed"
      end)
    end)
  end)

  describe("past its time-out", function()
    for name, script in pairs {
      ["a background child"] = "sleep 31 & sleep 31",
      ["a loop that ignores TERM"] = "trap '' TERM; while :; do sleep 31; done",
      ["a setsid child"] = "setsid sleep 31 & sleep 31",
      ["an orphan with no environment"] = "(setsid env -i sleep 31 &); sleep 31",
      ["a child that lowers its mark"] = "setsid bash -c 'ulimit -x 5; sleep 31' & sleep 31",
      ["a stopped child"] = "sleep 31 & kill -STOP $! $$",
    } do
      it("is killed with " .. name .. ", and keeps its output", function()
        local result = box:exec("echo so far; " .. script, { timeout = 1 })
        assert.same({ true, false, "so far\n" }, { result.timed_out, result.ok, result.stdout })
        assert.is_false(running "sleep 31")
      end)
    end

    it("takes no other command's processes with it", function()
      box:exec "setsid sleep 601 &"
      local results = sbx.parallel(
        { { "sleep 31", 0.3 }, { "sleep 1; echo done", 60 } },
        2,
        function(job)
          return box:exec(job[1], { timeout = job[2] })
        end
      )
      assert.is_true(results[1].timed_out)
      assert.equal("done\n", results[2].stdout)
      assert.is_true(running "sleep 601")
    end)

    it("is killed even if it has barely begun", function()
      assert.is_true(box:exec({ "sleep", "31" }, { timeout = 0.000001 }).timed_out)
      assert.is_false(running "sleep 31")
    end)
  end)

  it("ends in five ways that can be told apart", function()
    local function ending(script, timeout)
      local result = box:exec(script, { timeout = timeout })
      return { result.code or "none", result.signal or "none", result.timed_out, result.oom_killed }
    end
    assert.same({ 124, "none", false, false }, ending "exit 124")
    assert.same({ 137, "none", false, false }, ending "exit 137")
    assert.same({ "none", 9, false, false }, ending "kill -9 $$")
    assert.same({ "none", 9, false, true }, ending "exec tail /dev/zero")
    assert.same({ "none", 9, true, false }, ending("sleep 31", 0.2))
  end)

  describe("with capped output", function()
    it("is flagged and counted exactly around the cap", function()
      for size, truncated in pairs { [999] = false, [1000] = false, [1001] = true } do
        local script = ("head -c %d /dev/zero; head -c %d /dev/zero >&2"):format(size, size)
        local result = box:exec(script, { max_output = 1000 })
        for _, stream in ipairs { "stdout", "stderr" } do
          assert.equal(math.min(size, 1000), #result[stream])
          assert.equal(size, result[stream .. "_bytes"])
          assert.equal(truncated, result[stream .. "_truncated"])
        end
      end
    end)

    it("keeps the first half and the last half, or the head alone", function()
      local digits = { "printf", "0123456789" }
      assert.equal("01289", box:exec(digits, { max_output = 5 }).stdout)
      assert.equal("01234", box:exec(digits, { max_output = 5, keep = "head" }).stdout)
      assert.equal("", box:exec(digits, { max_output = 0 }).stdout)
      assert.equal(
        "1\n2\n3\n4\n5\n99\n100000\n",
        box:exec("seq 100000", { max_output = 20 }).stdout
      )
    end)

    it("takes a cap for each stream", function()
      local result = box:exec("echo 12345; echo 12345 >&2", { max_output = { stderr = 2 } })
      assert.same({ "12345\n", "1\n" }, { result.stdout, result.stderr })
    end)

    it("can be killed when it overflows", function()
      local result = box:exec({ "yes" }, { max_output = 100, on_overflow = "kill" })
      assert.same({ 9, true, false }, { result.signal, result.stdout_truncated, result.timed_out })
    end)

    it("keeps the very ends of a flood that comes in bursts, whatever the cap", function()
      local flood = "for burst in 1 2 3; do seq 500000; sleep 0.02; done; seq 9"
      local whole = box:exec(flood, { max_output = "16m" }).stdout
      for _, cap in ipairs { 100, 1 << 20, 3 << 20 } do
        local result = box:exec(flood, { max_output = cap })
        assert.equal(#whole, result.stdout_bytes)
        assert.is_true(whole:sub(1, cap // 2) .. whole:sub(-cap // 2) == result.stdout)
      end
    end)

    it(
      "counts 2 GiB with no newline, keeps the status, and leaves the host's memory flat",
      function()
        local function peak_kib()
          return tonumber(sbx.fs.read("/proc/self/status"):match "VmHWM:%s*(%d+)")
        end
        sbx.fs.write("/proc/self/clear_refs", "5")
        local before = peak_kib()
        local result = box:exec("head -c 2G /dev/zero; exit 7", { max_output = 65536 })
        assert.same({ 7, 2 << 30, 65536 }, { result.code, result.stdout_bytes, #result.stdout })
        assert.is_true(peak_kib() - before < 8192)
      end
    )
  end)

  describe("with input", function()
    it("passes all 256 byte values both ways", function()
      assert.equal(ALL_BYTES, box:exec({ "cat" }, { stdin = ALL_BYTES }).stdout)
    end)

    it("gets 50 MiB whole, and gives it back while still reading", function()
      local input = ALL_BYTES:rep(50 * 4096)
      local result = box:exec({ "cat" }, { stdin = input, max_output = "64m" })
      assert.equal(sbx.sha256(input), sbx.sha256(result.stdout))
    end)

    it("sees the end at once when there is none", function()
      assert.equal("0\n", box:exec({ "wc", "-c" }).stdout)
      assert.equal("0\n", box:exec({ "wc", "-c" }, { stdin = "" }).stdout)
    end)

    it("gets sixteen arguments of 64 KiB, and a prompt of 300 KiB", function()
      local argv = { "sh", "-c", 'printf %s "$@" | wc -c', "sh" }
      for _ = 1, 16 do
        argv[#argv + 1] = ("x"):rep(65536)
      end
      assert.equal("1048576\n", box:exec(argv).stdout)
      assert.equal("307200\n", box:exec({ "wc", "-c" }, { stdin = ("p"):rep(307200) }).stdout)
    end)

    it("need not read it", function()
      local input = ("x"):rep(8 << 20)
      assert.is_true(box:exec({ "true" }, { stdin = input }).ok)
      assert.is_true(box:exec("exec <&-; sleep 0.2", { stdin = input }).ok)
      assert.is_true(box:exec({ "sleep", "31" }, { stdin = input, timeout = 0.2 }).timed_out)
    end)

    it("may write a lot before it reads", function()
      local result = box:exec("head -c 8M /dev/zero; wc -c >&2", { stdin = ("x"):rep(8 << 20) })
      assert.same({ 8 << 20, "8388608\n" }, { result.stdout_bytes, result.stderr })
    end)
  end)

  describe("that cannot start", function()
    it("names a missing program, a file that is not executable, and a missing folder", function()
      for expected, result in pairs {
        ["127 cannot run no-such-program: No such file"] = box:exec { "no-such-program" },
        ["126 cannot run /etc/passwd: Permission denied"] = box:exec { "/etc/passwd" },
        ["126 cannot enter the folder /nowhere: No such"] = box:exec("true", { cwd = "/nowhere" }),
        ["126 cannot run true: Argument list too long"] = box:exec { "true", ("x"):rep(200000) },
      } do
        contains(result.code .. " " .. result.stderr, expected)
      end
    end)

    it("raises for a mistake of the caller's, and names it", function()
      for expected, arguments in pairs {
        ["argument 2 must be free of NUL bytes"] = { { "echo", "a\0b" } },
        ["the command must be free of NUL bytes"] = { "echo a\0b" },
        ["a list that starts with a program"] = { {} },
        ["'timeout' belongs in a second table"] = { { "true", timeout = 1 } },
        ["unknown key 'timeuot'; did you mean 'timeout'?"] = { "true", { timeuot = 1 } },
        ["timeout must be a time above zero"] = { "true", { timeout = -1 } },
        ["env must be a table whose X is"] = { "true", { env = { X = "\0" } } },
        ["the arguments come to more than"] = { { "true", ("x"):rep(5 << 20) } },
      } do
        local failure = support.raised(box.exec, box, table.unpack(arguments))
        assert.same({ "invalid", "caller" }, { failure.code, failure.blame })
        contains(failure, expected)
      end
    end)
  end)

  it("runs beside many others, each with its own output", function()
    local numbers = {}
    for i = 1, 100 do
      numbers[i] = i .. "\n"
    end
    assert.same(
      numbers,
      sbx.parallel(numbers, 50, function(number)
        return box:exec({ "cat" }, { stdin = number }).stdout
      end)
    )
  end)

  it("is killed when the task that waits for it is cancelled", function()
    local failure = support.raised(sbx.parallel, { "sleep 31", "sleep 0.2" }, 2, function(script)
      box:exec(script)
      error("enough", 0)
    end)
    assert.equal("enough", failure)
    support.eventually(function()
      return not running "sleep 31"
    end)
  end)
end)
