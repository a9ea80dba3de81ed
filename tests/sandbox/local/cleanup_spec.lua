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

  it("removes a snapshot after SIGKILL, with no later run to sweep it", function()
    local folder <close> = support.folder()
    local source = [[
      local snapshot = sbx.sandbox({ image = BASE }):snapshot()
      sbx.log("ready %s", require("sbx.sandbox.engine").session().facts.run)
      sbx.sleep(600)]]
    local run <close> = start(folder, source)
    local snapshots = ("%s/runs/%s/snapshots"):format(STORE, run:await "ready (%S+)")
    assert.equal(1, #sbx.fs.list(snapshots))
    run:signal "KILL"
    support.eventually(function()
      return not sbx.fs.kind(snapshots)
    end)
  end)

  it("leaves no process when it is killed as sandboxes start", function()
    local source = [[
      local image = sbx.image(BASE)
      sbx.parallel({ 1, 2, 3, 4 }, 4, function()
        while true do
          sbx.sandbox({ image = image, env = { MARK = %q } }):close()
          sbx.log "ready"
        end
      end)]]
    -- Until its exec a sandbox has the host's environment, and then its own.
    local find = "grep -qsaf - /proc/[0-9]*/environ"
    for _ = 1, 5 do
      local folder <close>, mark = support.folder(), sbx.uuid()
      local run <close> = start(folder, source:format(mark), { SBX_ENGINE = "local", MARK = mark })
      local function is_left()
        return sbx.host.exec({ "sh", "-c", find }, { stdin = mark }).ok
      end
      run:await "ready"
      assert.is_true(is_left())
      run:signal "KILL"
      support.eventually(function()
        return not is_left()
      end)
    end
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

describe("the local engine's helpers", function()
  -- They are the children of this process that run the guest's program from the store.
  local function kill_helpers()
    local script = [[
      for child in $(cat /proc/$PPID/task/*/children); do
        if grep -qaE -- '--(launcher|remover).$' /proc/$child/cmdline; then
          kill -KILL $child && echo
        fi
      done]]
    assert.equal("\n\n", sbx.host.exec({ "sh", "-c", script }).stdout)
  end

  local function assert_removed_after(script)
    local box = sbx.sandbox { image = support.BASE }
    assert(box:exec(script).ok)
    box:close()
    support.eventually(function()
      return traces_of(box.name) == 0
    end)
  end

  it("remove a folder that is locked, large or deep, and follow no link", function()
    local host <close> = support.folder { kept = "" }
    assert_removed_after(("mkdir -p a/b; ln -s %s a/link; chmod 0 a/b a"):format(host.path))
    assert_removed_after "touch $(seq 500)"
    assert_removed_after "mkdir -p $(printf 'd/%.0s' $(seq 300))"
    assert.same({ "kept" }, sbx.fs.list(host.path))
  end)

  it("are replaced if they are killed, while open sandboxes go on", function()
    local box <close> = sbx.sandbox { image = support.BASE }
    kill_helpers()
    assert.is_true(box:exec("true").ok)
    assert_removed_after "true"
  end)
end)
