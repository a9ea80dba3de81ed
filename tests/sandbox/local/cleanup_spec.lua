-- However a script ends, its processes, cgroups and folders go, and nobody else's do.
local sbx = require "sbx"
local support = require "support"

local LOCAL = { SBX_ENGINE = "local" }
local STORE = require("sbx.core").cache_folder() .. "/local"

sbx.configure { engine = "local" }

-- The cgroups and the folder of that sandbox.
local function traces_of(name)
  local find = { "find", "/sys/fs/cgroup", STORE .. "/runs", "-name", "sbx-*-*", "-prune" }
  local _, count = sbx.host.exec(find).stdout:gsub(name:gsub("%p", "%%%0"), "")
  return count + #sbx.host.exec({ "sh", "-c", 'ls -d "$0"/runs/*/"$1"', STORE, name }).stdout
end

local function is_running(mark)
  return sbx.host.exec({ "sh", "-c", "grep -qsaf - /proc/[0-9]*/cmdline" }, { stdin = mark }).ok
end

local function start(folder, source, env)
  sbx.fs.write(folder.path .. "/script.lua", support.with_preamble(source))
  return support.background(
    { support.PROGRAM, folder.path .. "/script.lua" },
    { env = env or LOCAL }
  )
end

describe("the local engine", function()
  it("removes a sandbox, however its content is locked and nested", function()
    local result = support.script(
      [[local box = sbx.sandbox { image = BASE, user = 1234, cwd = "/work" }
        assert(box:exec("perl -e 'for (1..3000) { mkdir q(d); chdir q(d) }'; chmod 0 d").ok)
        io.write(box.name)]],
      { env = LOCAL }
    )
    assert.equal(0, result.code, result.stderr)
    assert.equal(0, traces_of(result.stdout))
  end)

  it("runs nothing after SIGKILL, and the next run sweeps the rest", function()
    local bystander <close> = sbx.sandbox { image = support.BASE }
    local folder <close>, mark = support.folder(), sbx.uuid()
    local source = [[
      local box = sbx.sandbox { image = BASE, network = true }
      box:exec "setsid sh -c 'sleep 600; : %s' &"
      sbx.log("ready %%s", box.name)
      box:exec "while :; do :; done"]]
    local run <close> = start(folder, source:format(mark))
    local name = run:await "ready (%S+)"
    support.eventually(function()
      return is_running(mark)
    end)
    assert.is_true(traces_of(name) > 0)

    run:signal "KILL"
    support.eventually(function()
      return not is_running(mark)
    end)
    support.eventually(function()
      assert.equal(0, support.script("sbx.image(BASE)", { env = LOCAL }).code)
      return traces_of(name) == 0
    end)
    assert.is_true(bystander:exec("true").ok)
  end)

  describe("killed as a sandbox starts", function()
    -- bubblewrap writes its status between its fork and letting the child go on, so a full pipe
    -- holds it there. The engine's first sandbox is only a probe.
    local BWRAP = [[#!/bin/sh
      here=${0%%/*} PATH=${PATH#*:}
      mkdir "$here/probed" 2> /dev/null && exec bwrap "$@"
      mkfifo "$here/status" && exec 9<> "$here/status"
      %s
      exec bwrap --json-status-fd 9 --setenv MARK "$(cat "$here/mark")" "$@"]]
    local FILL = 'timeout 0.2 cat /dev/zero >&9; echo $$ > "$here/pid"'
    local folder, mark

    local function start_with(before_bwrap)
      mark = sbx.uuid()
      folder = support.folder { bwrap = BWRAP:format(before_bwrap), mark = mark }
      assert(sbx.host.exec({ "chmod", "+x", folder.path .. "/bwrap" }).ok)
      local env = { SBX_ENGINE = "local", PATH = folder.path .. ":" .. os.getenv "PATH" }
      return start(folder, "sbx.sandbox { image = BASE, network = true }", env)
    end

    local function await_pid(condition)
      local pid
      support.eventually(function()
        pid = (sbx.fs.read(folder.path .. "/pid") or ""):match "%d+"
        return pid and condition(pid)
      end)
      return pid
    end

    local function has_forked(pid)
      return sbx.host.exec({ "pgrep", "--parent", pid, "bwrap" }).ok
    end

    local function has_ended(pid)
      return (sbx.fs.read(("/proc/%s/cmdline"):format(pid)) or "") == "" and not is_running(mark)
    end

    after_each(function()
      local _ <close> = folder
    end)

    it("leaves no process, if bubblewrap has forked", function()
      local run <close> = start_with(FILL)
      await_pid(has_forked)
      run:signal "KILL"
      run:wait()
      sbx.host.exec { "dd", "iflag=nonblock", "if=" .. folder.path .. "/status" }
      await_pid(has_ended)
    end)

    it("leaves no process, if bubblewrap has yet to begin", function()
      local run <close> = start_with 'echo $$ > "$here/pid"; read -r _'
      await_pid(tonumber)
      run:signal "KILL"
      await_pid(has_ended)
    end)

    it("has the next run end the child of a bubblewrap that was killed too", function()
      local run <close> = start_with(FILL)
      local pid = await_pid(has_forked)
      run:signal "STOP"
      assert(sbx.host.exec({ "kill", "-KILL", pid }).ok)
      run:signal "KILL"
      support.eventually(function()
        assert.equal(0, support.script("sbx.image(BASE)", { env = LOCAL }).code)
        return has_ended(pid)
      end)
    end)
  end)

  it("runs nothing of a build after SIGKILL", function()
    local folder <close>, mark = support.folder(), sbx.uuid()
    -- The mark is put together there, so that only the running step has it.
    local step = ('RUN m=%s; setsid sh -c "sleep 600; : ${m}running" & sleep 600'):format(mark)
    local source = ("sbx.image { dockerfile = %q }"):format(
      "FROM " .. support.BASE.from .. "\n" .. step
    )
    local run <close> = start(folder, source)
    support.eventually(function()
      return is_running(mark .. "running")
    end)
    run:signal "KILL"
    support.eventually(function()
      return not is_running(mark)
    end)
    support.assert_lacks(sbx.fs.read "/proc/self/mountinfo", STORE)
  end)
end)
