-- What trials do with snapshots: set-up done once, states that are kept, and their regrading.
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local function command(run, arguments, stdin)
  return support.sbx_lua(arguments, { cwd = run.folder.path, stdin = stdin })
end

local function by_task(run)
  local results = {}
  for _, result in ipairs(run:results()) do
    results[result.task] = result
  end
  return results
end

local function clean(run)
  return command(run, { "clean", "--run", run:json("run.json").id })
end

describe("a workspace's prepare", function()
  local function prepared(options)
    return runs.chore(runs.tasks { "a", "b" } .. ([[
      run = function(task, trial)
        local options = { %s }
        function options.prepare(box)
          local mark = sbx.uuid()
          sbx.log("set up " .. task.id)
          box:write("/work/mark", mark)
          box:exec "sleep 99 > /dev/null 2>&1 &"
          return mark
        end
        local box <close>, mark = trial:workspace(options)
        local processes = box:exec("echo used >> /work/mark; set -- /proc/[0-9]*; echo $#").stdout
        assert(box:read "/work/mark" == mark .. "used\n")
        return { score = 1, details = { mark = mark, processes = tonumber(processes) } }
      end,]]):format(options))
  end

  local function count_set_ups(run)
    return select(2, run.stderr:gsub("set up [ab]", ""))
  end

  it("runs once for each task, and every attempt starts from its files alone", function()
    local run <close> = runs.of(prepared "", { "--attempts=3", "--jobs=4" })
    assert.equal(0, run.code, run.stderr)
    assert.equal(2, count_set_ups(run))
    local marks = {}
    for _, result in ipairs(run:results()) do
      marks[result.task] = marks[result.task] or result.details.mark
      assert.same({ mark = marks[result.task], processes = 2 }, result.details)
    end
    assert.are_not.equal(marks.a, marks.b)
  end)

  it("gives every attempt the same room on disk, and the network that it left", function()
    local source = runs.chore [[run = function(task, trial)
      local box <close> = trial:workspace {
        limits = { disk = "8m" },
        network = { allow = { "first.invalid" } },
        prepare = function(box)
          assert(box:write("/set-up", ("x"):rep(5 << 20)))
          box:set_network { allow = {} }
        end,
      }
      assert(box:write("/more", ("x"):rep(5 << 20)))
      return { score = 1 }
    end,]]
    local run <close> = runs.of(source, { "--attempts=2" })
    assert.same({ "pass", "pass" }, run:outcomes "attempt")
    for _, result in ipairs(run:results()) do
      assert.same({ { allow = {} } }, result.sandboxes[1].later_networks)
    end
  end)

  it("is not shared between attempts that have different images", function()
    local source = runs.chore [[run = function(task, trial)
      local maker <close> = trial:sandbox()
      maker:write("/by", tostring(trial.attempt))
      local image <close> = maker:snapshot()
      local box <close> = trial:workspace { image = image, prepare = function() end }
      return { score = 1, reason = box:read "/by" }
    end,]]
    local run <close> = runs.of(source, { "--attempts=2", "--jobs=1" })
    assert.same({ "pass: 1", "pass: 2" }, run:outcomes "attempt")
  end)

  it("runs in every trial where a copy would lack the entry point's state", function()
    local run <close> = runs.of(prepared 'entrypoint = "sleep 99"', { "--attempts=2", "--jobs=4" })
    assert.equal(0, run.code, run.stderr)
    assert.equal(4, count_set_ups(run))
  end)

  it("is tried again by the next attempt if it fails", function()
    local source = runs.chore [[run = function(task, trial)
      local box <close> = trial:workspace { prepare = function(box)
        box:write("/by", tostring(trial.attempt))
        assert(trial.attempt > 1, "not yet")
      end }
      return { score = 1, reason = box:read "/by" }
    end,]]
    local run <close> = runs.of(source, { "--attempts=3", "--jobs=1" })
    assert.same({ "error: lua_error", "pass: 2", "pass: 2" }, run:outcomes "attempt")
  end)

  it("must be a function", function()
    local run <close> = runs.of(runs.chore [[run = function(task, trial)
      trial:workspace { prepare = "make" }
    end,]])
    contains(run:result().error.message, "trial:workspace: prepare")
  end)
end)

describe("a kept state", function()
  local CHORES = runs.chore(runs.tasks { "right", "wrong" } .. [[
    run = function(task, trial)
      trial:hide "hunter2hunter2"
      local box <close> = trial:workspace {
        cwd = "/work", user = 1500, tmpfs = { ["/tmp"] = "1m" },
        env = { KNOWN = "known", TOKEN = "hunter2hunter2" },
        prepare = function(box) box:write("set-up", "set up\n") end,
      }
      return trial:solve(box, {
        prompt = "",
        reference = function()
          box:write("/tmp/answer", task.id == "right" and "hello\n" or "hullo\n")
          box:write("attempt", trial.attempt .. "\n")
        end,
        submit = function() return box:read "/tmp/answer" end,
      })
    end,]])

  it("opens in a shell, shows in ps, and goes by clean", function()
    local run <close> = runs.of(CHORES, { "--keep-failed", "--attempts=2", "--jobs=1" })
    assert.same({ right = "pass", wrong = "fail" }, run:outcomes())
    assert.is_nil(by_task(run).right.kept)
    local script = "cat /tmp/answer set-up attempt; id -u; echo $KNOWN $TOKEN; rm attempt"
    for _, attempt in ipairs { "2", "1", "2" } do
      local shell = command(run, { "shell", "out", "--task=wrong", "--attempt", attempt }, script)
      contains(shell.stdout, ("hullo\nset up\n%s\n1500\nknown"):format(attempt))
      support.assert_lacks(shell.stdout, "hunter2")
    end
    local passed = command(run, { "shell", "out", "--task=right" }, "")
    assert.equal(2, passed.code)
    contains(passed.stderr, "no state was kept")
    contains(command(run, { "shell", "out", "--task=absent" }, "").stderr, "has no such trial")

    local listed = "kept states +kept +" .. run:json("run.json").id:sub(1, 8)
    assert.matches(listed, command(run, { "ps" }).stdout)
    contains(clean(run).stdout, "Removed the kept states")
    assert.not_matches(listed, command(run, { "ps" }).stdout)
    contains(command(run, { "shell", "out" }, "").stderr, "`clean` has removed it")
  end)

  it("is not looked for where a run folder has a shipped suite's name", function()
    local folder <close> = support.folder { ["git-surgery/run.json"] = "{}" }
    local function help(name)
      return support.sbx_lua({ "shell", name, "--help" }, { cwd = folder.path }).stdout
    end
    contains(help "git-surgery", "Shows one task's prompt")
    contains(help "./git-surgery", "Opens a terminal in a copy")
  end)

  it("is refused with --ephemeral", function()
    local run <close> = runs.of(CHORES, { "--keep-failed", "--ephemeral" })
    run:assert_refused "--ephemeral"
  end)

  it("costs only a warning if it cannot be taken", function()
    local source = runs.chore [[run = function(task, trial)
      local box <close> = trial:workspace { tmpfs = { ["/tmp"] = "8m" } }
      box:exec "cd /tmp; mkdir -p $(seq -s / 600)"
      return trial:solve(box, { prompt = "", submit = function() return "hullo" end })
    end,]]
    local run <close> = runs.of(source, { "--keep-failed", "--agent=noop" })
    assert.same({ 0, { a = "fail" } }, { run.code, run:outcomes() })
    contains(run.stderr, "is not kept: cannot take a snapshot")
    assert.is_nil(run:result().kept)
  end)
end)

describe("a snapshot that is submitted", function()
  local function graded(expected)
    return runs.chore(runs.tasks { "hello", "hullo", "nobody" } .. ([[
      run = function(task, trial)
        local box <close> = trial:workspace()
        return trial:solve(box, {
          prompt = "",
          reference = function()
            box:write("/tmp/answer", task.id)
            box:exec { "sed", "-i", "/^" .. task.id .. ":/d", "/etc/passwd" }
          end,
          submit = function() return box:snapshot() end,
        })
      end,
      grade = function(task, snapshot, trial)
        local copy <close> = trial:sandbox { image = snapshot, user = "nobody" }
        return { score = copy:read "/tmp/answer" == %q and 1 or 0 }
      end,]]):format(expected))
  end

  it("is graded in a copy, which the agent is to blame for breaking, and again if kept", function()
    local run <close> = runs.of(graded "hello", { "--keep-all" })
    assert.same({ hello = "pass", hullo = "fail", nobody = "fail: unknown_user" }, run:outcomes())
    assert.equal("snapshot", by_task(run).hello.graded)
    sbx.fs.write(run.folder.path .. "/suite.lua", graded "hullo")
    contains(command(run, { "regrade", "out" }).stdout, "3 trials, of which 2 changed")
    assert.same({ hello = "fail", hullo = "pass", nobody = "fail: unknown_user" }, run:outcomes())
    assert.equal(
      "hullo",
      command(run, { "shell", "out", "--task=hullo" }, "cat /tmp/answer").stdout
    )
    assert.equal(0, clean(run).code)
    contains(command(run, { "regrade", "out" }).stderr, "no submitted snapshot was kept")
  end)

  it("is no error of the engine's, whatever the agent has made of its files", function()
    local source = runs.chore [=[
      tasks = function()
        return {
          { id = "file", work = "mv /work /moved; touch /work" },
          { id = "loop", work = "mv /work /moved; ln -s work /work" },
          { id = "pipe", work = "rm /etc/passwd; mkfifo /etc/passwd" },
        }
      end,
      run = function(task, trial)
        local box <close> = trial:workspace { tmpfs = { ["/work/scratch"] = "1m" } }
        return trial:solve(box, {
          prompt = "",
          reference = function() assert(box:exec(task.work).ok) end,
          submit = function() return box:snapshot() end,
        })
      end,
      grade = function(task, snapshot, trial)
        local first <close> = trial:sandbox { image = snapshot }
        local again <close> = first:snapshot()
        local copy <close> = trial:sandbox { image = again, tmpfs = { ["/work/scratch"] = "1m" } }
        return { score = 0 }
      end,]=]
    local run <close> = runs.of(source)
    assert.equal(3, #run:results())
    for _, result in ipairs(run:results()) do
      assert.equal("fail", result.outcome, sbx.json.encode(result))
    end
  end)

  it("stays as it was graded unless it was kept", function()
    local run <close> = runs.of(graded "hello", { "--keep-failed", "--task=h*" })
    sbx.fs.write(run.folder.path .. "/suite.lua", graded "hullo")
    contains(command(run, { "regrade", "out" }).stdout, "Left as before: 1 trial, since no submit")
    assert.same({ hello = "pass", hullo = "pass" }, run:outcomes())
    assert.equal(0, clean(run).code)
  end)
end)
