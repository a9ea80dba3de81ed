-- How trials are shared out, and what becomes of a run whose workers meet trouble.
local account = require "remote.account"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local function with_quiz(ids, options)
  return account.new({ ["quiz.lua"] = account.quiz(ids) }, options)
end

local function status(me, ...)
  return me:remote(0, { "status", ... }).stdout
end

describe("the workers", function()
  for count, flag in pairs { [6] = "--seed=0", [4] = "--workers=4", [1] = "--workers=1" } do
    it(("run each trial once when there are %d"):format(count), function()
      local me <close> = with_quiz { "a", "b" }
      local ran = me:remote(0, { "run", "quiz.lua", "--attempts=3", flag, "--sync", "--out=out" })
      contains(ran.stderr, ("Worker %d of %d has started"):format(count, count))
      assert.same({ a = 3, b = 3 }, me:tries())
      assert.matches("100.0%% +6/6", ran.stdout)
      for attempt = 1, 3 do
        local saved =
          sbx.fs.read(("%s/out/trials/b/oracle/%d/attempt.txt"):format(me.path, attempt))
        assert.equal(tostring(attempt), saved)
      end
      me:await_workers()
    end)
  end

  it("take a shard of the tasks once, and not again", function()
    local me <close> = with_quiz { "a", "b", "c", "d", "e" }
    me:remote(0, { "run", "quiz.lua", "--limit=4", "--shard=2/2", "--workers=9", "--sync" })
    assert.same({ b = 1, d = 1 }, me:tries())
  end)

  it("stay under --keep, until the run is cancelled", function()
    local me <close> = with_quiz { "a" }
    local id = me:remote(0, { "run", "quiz.lua", "--keep", "--sync" }).stdout:match "%S+"
    assert.equal(1, #me.service:sandboxes "worker")
    contains(me:remote(0, { "cancel", id }).stdout, "was over already")
    assert.same({}, me.service:sandboxes())
    assert.matches("success +1/1", status(me, id))
  end)
end)

describe("a worker that vanishes", function()
  it("is stale, and when resumed runs only what it had not finished", function()
    local me <close> = with_quiz { "a", "held", "b" }
    local id = me:launch { "quiz.lua", "--workers=1", "-j1" }
    me:await_try "held"
    me.service:kill(me.service:sandboxes("worker")[1].id)
    assert.matches("stale +1/3 .* it went without a word", status(me))
    contains(status(me, "--running"), "Nothing to show")
    contains(me:remote(0, { "pull" }).stdout, "interrupted")

    me:release()
    contains(me:remote(0, { "resume", id, "--sync" }).stderr, "Resuming, with 1 trial done")
    assert.same({ a = 1, held = 2, b = 1 }, me:tries())
    assert.equal(3, #me:pulled(id):results())
    assert.equal("finished", me:pulled(id):json("summary.json").status)
    contains(me:remote(0, { "resume", id }).stderr, "No worker")
  end)

  it("runs again the trial whose result it had half written", function()
    local me <close> = with_quiz { "a", "held" }
    local id = me:launch { "quiz.lua", "--workers=1", "-j1" }
    me:await_try "held"
    me.service:kill(me.service:sandboxes("worker")[1].id)
    local path = me:files(id, 1, "%.tar$")[1]
    sbx.fs.write(path, sbx.fs.read(path):sub(1, 1500))
    contains(me:remote(1, { "pull" }).stderr, "it is not whole")

    me:release()
    lacks(me:remote(0, { "resume", id, "--sync" }).stderr, "Warning")
    assert.same({ a = "pass", held = "pass" }, me:pulled(id):outcomes())
  end)

  it("can be made up for on this machine, and its later results change nothing", function()
    local me <close> = with_quiz { "a", "held" }
    local id = me:launch { "quiz.lua", "--workers=1", "-j1" }
    me:await_try "held"
    me:remote(0, { "cancel", id })
    me:remote(0, { "pull" })
    local resumed = me:sbx_lua { "--resume", me:pulled(id).path }
    assert.equal(0, resumed.code, resumed.stderr)
    local results = me:pulled(id):read "results.jsonl"

    me:release()
    me:remote(0, { "resume", id, "--sync" })
    assert.equal(results, me:pulled(id):read "results.jsonl")
    assert.equal(2, me:pulled(id):json("summary.json").rows[1].pass)
  end)
end)

describe("a worker", function()
  it("is stale when it has long been silent, and makes way for another", function()
    local me <close> = with_quiz { "held" }
    local id = me:launch { "quiz.lua" }
    me:await_try "held"
    assert(sbx.host.exec({ "touch", "-d", "-20 minutes", me:files(id, 1, "beat")[1] }).ok)
    assert.matches("stale .* silent for 20m", status(me))
    local silent = me.service:sandboxes("worker")[1].id
    me:remote(0, { "resume", id })
    support.eventually(function()
      return me.service:sandboxes("worker")[1].id ~= silent
    end)
    assert.matches("running +0/1", status(me))
  end)

  it("has not succeeded merely because its process exits with 0", function()
    local quits = "grade = function() os.exit(0) end,"
    local me <close> = account.new { ["quiz.lua"] = account.quiz({ "a" }, quits) }
    contains(me:remote(1, { "run", "quiz.lua", "--sync" }).stderr, "with 1 trial not done")
  end)

  it("fails at its time-out, and keeps what it had done", function()
    local me <close> = with_quiz { "held" }
    local ran = me:remote(1, { "run", "quiz.lua", "--worker-timeout=2s", "--sync" })
    contains(ran.stderr, "failed: timed out after 2s")
    me:await_workers()
    assert.matches("failed +0/1", status(me, "--complete"))
  end)

  it("fails for a trial's error, which is run again on resuming", function()
    local me <close> = with_quiz { "a", "errs" }
    local id = me:launch { "quiz.lua" }
    me:await_workers()
    assert.matches("failed +2/2 %(1 error%) .* 1 trial ended in an error", status(me))
    assert.matches("^Worker 2 of 2.*not yet", me:remote(0, { "logs", id, "--worker=2" }).stdout)
    contains(me:remote(2, { "logs", id, "--worker=3" }).stderr, "has only 2 workers")
    me:remote(0, { "pull" })

    me:release()
    me:remote(0, { "resume", id, "--sync" })
    assert.same({ a = 1, errs = 2 }, me:tries())
    local run = me:pulled(id)
    assert.equal(3, #run:results())
    contains(run:read "earlier/errs/oracle/1/1/error.txt", "not yet")
    assert.equal(1, run:json("summary.json").rows[1].earlier_tries.count)
  end)

  it("says so when the suite brings its process down", function()
    local dies = 'run = function() os.execute "kill -KILL $PPID" end,'
    local me <close> = account.new { ["quiz.lua"] = account.quiz({ "a" }, dies) }
    contains(me:remote(1, { "run", "quiz.lua", "--sync" }).stderr, "failed: killed by signal 9")
  end)
end)

describe("a cancelled run", function()
  it("has no worker, and keeps its finished trials", function()
    local me <close> = with_quiz { "a", "held" }
    local id = me:launch { "quiz.lua", "--workers=1", "-j1" }
    me:await_try "held"
    contains(me:remote(1, { "clobber", "--all", "--force" }).stderr, "still running")
    contains(me:remote(0, { "cancel", id }).stdout, "Cancelled")
    assert.same({}, me.service:sandboxes())
    assert.matches("failed +1/2 .* cancelled", status(me))
    contains(me:remote(1, { "clobber", "--all" }, "n\n").stderr, "NOT PULLED")
    me:remote(0, { "pull", "--all" })
    assert.same({ a = "pass" }, me:pulled(id):outcomes())
  end)

  it("loses even the workers that the platform does not list yet", function()
    local me <close> = with_quiz { "held" }
    local id = me:launch { "quiz.lua" }
    me:await_try "held"
    sbx.fs.write(("%s/runs/%s/cancelled"):format(me.service.vault, id), "")
    me:await_workers()
    contains(me:remote(0, { "logs", id, "--follow" }).stdout, "It failed: cancelled")
  end)
end)

describe("a run counts as pulled", function()
  it("only if it was over by then, and its folder is still there", function()
    local me <close> = with_quiz { "held" }
    local id = me:launch { "quiz.lua" }
    me:await_try "held"
    me:remote(0, { "pull", id })
    me:remote(0, { "cancel", id })
    assert.matches("failed .* cancelled", status(me))
    me:remote(0, { "pull" })
    assert.equal("interrupted", me:pulled(id):json("run.json").status)
    contains(status(me), "Nothing to show")
    sbx.fs.remove(me:pulled(id).path)
    contains(me:remote(1, { "clobber", id }, "").stderr, "NOT PULLED")
  end)
end)

describe("a launch that partly fails", function()
  it("names the workers, leaves none of them behind, and can be completed", function()
    local me <close> = with_quiz({ "a", "b", "c", "d" }, { workers = { ["2"] = "fails" } })
    local launched = me:remote(1, { "run", "quiz.lua" })
    local id = launched.stdout:match "%S+"
    contains(launched.stderr, "worker 2 did not start")
    contains(launched.stderr, "remote resume " .. id)
    me:await_workers()
    assert.matches("\n2 +failed +0/1 +not started: ", status(me, id))

    me.service:set { workers = {} }
    me:remote(0, { "resume", id, "--sync" })
    assert.same({ a = 1, b = 1, c = 1, d = 1 }, me:tries())
  end)
end)

describe("--sync", function()
  it("leaves the run going when it is interrupted", function()
    local me <close> = with_quiz { "held" }
    local argv = { support.PROGRAM, "remote", "run", "quiz.lua", "--sync" }
    local program <close> = support.background(argv, { cwd = me.path, env = me.env })
    program:await "Worker 1 of 1 has started"
    program:signal "INT"
    local code, output = program:wait()
    assert.equal(130, code, output)
    contains(output, "The run goes on")
    assert.same({}, me.service:sandboxes "helper")
    assert.matches("running +0/1", status(me, "--running"))
  end)

  it("outlasts its helper", function()
    local me <close> = with_quiz { "held" }
    local argv = { support.PROGRAM, "remote", "run", "quiz.lua", "--sync" }
    local program <close> = support.background(argv, { cwd = me.path, env = me.env })
    program:await "Worker 1 of 1 has started"
    me.service:kill(me.service:sandboxes("helper")[1].id)
    me:release()
    local code, output = program:wait()
    assert.equal(0, code, output)
  end)
end)
