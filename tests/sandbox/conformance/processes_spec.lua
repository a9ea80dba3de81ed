-- Talking to a process, and stopping them all.
local sbx = require "sbx"
local support = require "support"

describe("processes", function()
  local box

  setup(function()
    box = sbx.sandbox { image = support.BASE }
  end)

  teardown(function()
    box:close()
  end)

  after_each(function()
    box:kill_all()
  end)

  local function count_others()
    return tonumber(box:exec("set -- /proc/[0-9]*; echo $#").stdout) - 2
  end

  describe("spawn", function()
    it("holds a conversation line by line", function()
      local process <close> = box:spawn "while read word; do echo got $word; done; echo bye >&2"
      local next_line = process:lines()
      for _, word in ipairs { "one", "two" } do
        assert(process:write(word .. "\n"))
        assert.equal("got " .. word, next_line())
      end
      local result = process:wait()
      assert.same({ true, "", "bye\n" }, { result.ok, result.stdout, result.stderr })
    end)

    it("gives empty lines, and a last line with no newline", function()
      local process <close> = box:spawn { "printf", "a\\n\\nb\\r\\nc" }
      local lines = {}
      for line in process:lines() do
        lines[#lines + 1] = line
      end
      assert.same({ "a", "", "b\r", "c" }, lines)
    end)

    it("streams far more than any cap, and loses nothing", function()
      local process <close> = box:spawn({ "seq", "400000" }, { max_output = 10 })
      local count = 0
      for line in process:lines() do
        count = count + 1
        if tonumber(line) ~= count then
          break
        end
      end
      assert.equal(400000, count)
    end)

    it("takes much input before any of its output is read", function()
      local process <close> = box:spawn { "cat" }
      assert(process:write(("x"):rep(20 << 20)))
      assert.equal(20 << 20, process:wait().stdout_bytes)
    end)

    it("is held up by unread output, and holds up nothing else", function()
      local process <close> = box:spawn "head -c 20M /dev/zero; touch /tmp/flooded"
      assert.equal("free\n", box:exec("sleep 0.3; echo free").stdout)
      assert.is_nil((box:read "/tmp/flooded"))
      assert.is_true(process:wait().ok)
    end)

    it("leaves its unread output in the result, under the cap", function()
      local process <close> = box:spawn({ "seq", "100000" }, { max_output = 14 })
      assert.equal("1", process:read_line())
      local result = process:wait()
      assert.same({ "2\n3\n4\n5100000\n", true }, { result.stdout, result.stdout_truncated })
    end)

    it("reports a silence, a slow end and an endless line, and goes on", function()
      local silent <close> = box:spawn { "sleep", "600" }
      assert.equal("timeout", select(3, silent:read_line { timeout = 0.1 }))
      assert.equal("timeout", select(3, silent:wait { timeout = 0.1 }))
      assert.equal("timeout", support.raised(silent:lines { timeout = 0.1 }).code)
      local endless <close> = box:spawn { "cat", "/dev/zero" }
      assert.equal("too_large", select(3, endless:read_line { max_line = "1m" }))
    end)

    it("drops the whole of a line that is too long", function()
      local process <close> = box:spawn "head -c 1M /dev/zero; echo; echo next"
      assert.equal("too_large", select(3, process:read_line { max_line = 100 }))
      assert.equal("next", process:read_line { max_line = 100 })
    end)

    it("still gives its lines after a wait, unless the wait had to drop some", function()
      local small <close> = box:spawn({ "seq", "3" }, { max_output = 6 })
      assert.is_true(small:wait().ok)
      assert.same({ "1", "2", "3" }, { small:read_line(), small:read_line(), (small:read_line()) })
      local large <close> = box:spawn({ "seq", "4" }, { max_output = 6 })
      assert.is_true(large:wait().ok)
      assert.equal("closed", support.raised(large.read_line, large).code)
    end)

    it("is waited for no longer than asked, though it never stops printing", function()
      local process <close> = box:spawn { "yes" }
      assert.equal("timeout", select(3, process:wait { timeout = 0.1 }))
    end)

    it("keeps a time-out of its own", function()
      local process <close> = box:spawn({ "sleep", "600" }, { timeout = 0.2 })
      assert.is_true(process:wait().timed_out)
    end)

    it("can be signalled by name", function()
      local process <close> = box:spawn "trap 'echo caught; exit 5' TERM; echo ready; sleep 600"
      assert.equal("ready", process:read_line())
      -- The shell's child ignores the signal until it has become `sleep`.
      support.eventually(function()
        return box:exec("grep -qx sleep /proc/[0-9]*/comm").ok
      end)
      process:kill "TERM"
      local result = process:wait()
      assert.same({ 5, "caught\n" }, { result.code, result.stdout })
    end)

    it("is killed with its descendants when it is closed", function()
      do
        local process <close> = box:spawn "setsid sleep 600 & echo ready; sleep 600"
        assert.equal("ready", process:read_line())
      end
      assert.equal(0, count_others())
    end)

    describe("signalled with daemons = false", function()
      local SPARING = { daemons = false }

      -- The daemon shares the process's group and stdout, and one child has a session of its own.
      local function start()
        local process = box:spawn [[
          (sleep 600 & echo $!)
          setsid sh -c 'sleep 600 & echo $$ $!; wait' &
          exec sleep 600]]
        return process, process:read_line(), process:read_line()
      end

      local function states(pids)
        local script = "for pid in %s; do cut -d ' ' -f 3 /proc/$pid/stat; done"
        return (box:exec(script:format(pids)).stdout:gsub("[RD]", "S"):gsub("\n", ""))
      end

      it("stops and continues its tree alone", function()
        local process <close>, daemon, children = start()
        process:kill("STOP", SPARING)
        assert.same({ "S", "TT" }, { states(daemon), states(children) })
        process:kill("CONT", SPARING)
        assert.same({ "S", "SS" }, { states(daemon), states(children) })
      end)

      it("kills its tree, and leaves the daemon until it is closed", function()
        local process, daemon = start()
        process:kill("KILL", SPARING)
        assert.equal(9, process:wait().signal)
        process:kill("KILL", SPARING)
        assert.same({ "S", 1 }, { states(daemon), count_others() })
        process:close()
        assert.equal(0, count_others())
      end)

      it("leaves the daemon when its handle is dropped", function()
        local function kill_and_forget()
          local process, daemon = start()
          process:kill("KILL", SPARING)
          process:wait()
          return daemon
        end
        local daemon = kill_and_forget()
        collectgarbage()
        assert.equal("S", states(daemon))
      end)

      it("leaves no child that was being forked", function()
        local process <close> = box:spawn "echo ready; while :; do sleep 0.05 & sleep 0.001; done"
        assert.equal("ready", process:read_line())
        process:kill("KILL", SPARING)
        assert.equal(0, count_others())
      end)
    end)

    it("runs on when nothing refers to it", function()
      box:spawn { "sleep", "600" }
      collectgarbage()
      assert.equal(1, count_others())
    end)
  end)

  describe("pause", function()
    it("stops every writer, while files and new commands still work", function()
      box:exec "for i in 1 2 3; do setsid sh -c 'while :; do echo >> /tmp/ticks; done' & done"
      support.eventually(function()
        return box:read "/tmp/ticks"
      end)
      box:pause()
      local frozen = #box:read "/tmp/ticks"
      assert.is_true(box:exec({ "sleep", "0.3" }).ok)
      assert.equal(frozen, #box:read "/tmp/ticks")
      box:resume()
      support.eventually(function()
        return #box:read "/tmp/ticks" > frozen
      end)
    end)

    it("stops processes that keep waking each other", function()
      box:exec "for i in 1 2 3; do (while :; do kill -CONT -1; echo >> /tmp/woken; done) & done"
      support.eventually(function()
        return box:read "/tmp/woken"
      end)
      box:pause()
      local frozen = #box:read "/tmp/woken"
      sbx.sleep(0.2)
      assert.equal(frozen, #box:read "/tmp/woken")
    end)
  end)

  it("kill_all leaves none, paused or not", function()
    local process <close> = box:spawn "setsid sleep 600 & echo ready; sleep 600"
    assert.equal("ready", process:read_line())
    box:pause()
    box:kill_all()
    assert.equal(9, process:wait().signal)
    assert.equal(0, count_others())
  end)

  it("cannot kill the guest, or reach its stream", function()
    box:exec "kill -9 1; kill -STOP 1; kill -TERM 1; kill -9 -1"
    local forged = box:exec "echo forged > /proc/1/fd/1"
    support.assert_contains(forged.stderr, "Permission denied")
    assert.equal("is_pipe", select(3, box:read "/proc/self/fd/0"))
    assert.equal("is_pipe", select(3, box:write("/proc/self/fd/1", "forged")))
    assert.is_true(box:exec({ "true" }).ok)
  end)
end)
