-- Trying a trial again, and stopping a run early in a state that can be resumed.
local docker = require "support.docker"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

support.pass_arguments_as_typed()

local function numbered_tasks(count)
  local ids = {}
  for number = 1, count do
    ids[number] = tostring(number)
  end
  return runs.tasks(ids)
end

local function assert_stopped(run, cause)
  assert.equal(1, run.code, run.stderr)
  local record = run:json "run.json"
  assert.same({ "stopped", "stopped" }, { record.status, run:json("summary.json").status })
  contains(record.stop_cause, cause)
  contains(run.stderr, "sbx-lua: " .. record.stop_cause)
  contains(run.stderr, "--resume " .. run.path)
  contains(run.stdout, "The run stopped early")
end

local function assert_resumes_to_the_end(run, arguments)
  assert.equal(0, run:resume(arguments).code, run.stderr)
  assert.equal(1, run:json("summary.json").rows[1].coverage)
end

describe("a trial that this machine fails", function()
  local function failing(times)
    return "local tries = 0\n"
      .. runs.quiz(([[grade = function(task, reply, trial)
        tries = tries + 1
        trial:save("try-" .. tries, "")
        if tries <= %d then sbx.fs.write("suite.lua/file", "") end
        return { score = 1 }
      end,]]):format(times))
  end

  it("is tried again in a clean folder, and what it spent is kept", function()
    local endpoint <close> = model.serve { model.says "a" }
    local run <close> = runs.of(failing(1), endpoint:flags())
    assert.same({ 0, "pass" }, { run.code, run:result().outcome })
    contains(run.stderr, "[0/1] retry   a")
    assert.equal("", run:read "earlier/a/scripted/1/1/try-1")
    assert.is_nil(sbx.fs.kind(run.path .. "/trials/a/scripted/1/try-1"))
    local row = run:json("summary.json").rows[1]
    assert.same({ 0, 100, 100 }, { row.error, row.tokens.input, row.earlier_tries.tokens.input })
    contains(run.stdout, "run again: 110 tokens.")
  end)

  it("is an error after --trial-retries", function()
    local run <close> = runs.of(failing(9), { "--trial-retries=1" })
    local row = run:json("summary.json").rows[1]
    assert.same({ 1, 2, 1, 1 }, { run.code, #run:results(), row.error, row.earlier_tries.count })
  end)
end)

describe("a trial that another try cannot help", function()
  it("is tried only once", function()
    local codes = {
      "bad_install",
      "build_failed",
      "content_filter",
      "context_window",
      "disk_full",
      "provider_refused",
      "provider_unavailable",
    }
    local suite = runs.quiz(runs.tasks(codes) .. [[run = function(task)
      error(require("sbx.util.errors").new(task.id, "infrastructure", "it failed"))
    end,]])
    local run <close> = runs.of(suite, { "--max-errors=0" })
    assert.equal(#codes, #run:results(), run.stderr)
    for task, outcome in pairs(run:outcomes()) do
      assert.equal("error: " .. task, outcome)
    end
  end)
end)

describe("a run stops at once", function()
  for _, status in ipairs { 401, 402, 403 } do
    it(("when the provider answers %d, and can be resumed"):format(status), function()
      local script = { model.says "1", model.responds(status, "No credit"), model.says "?" }
      local endpoint <close> = model.serve(script)
      local run <close> = runs.of(runs.quiz(numbered_tasks(4)), endpoint:flags { "-j1" })
      assert_stopped(run, ("HTTP %d: No credit"):format(status))
      assert.same({ ["1"] = "pass", ["2"] = "error: provider_denied" }, run:outcomes())
      assert_resumes_to_the_end(run)
      assert.equal(5, #endpoint:requests())
    end)
  end

  it("at a usage error, without waiting for other trials", function()
    local suite = runs.quiz(numbered_tasks(3) .. [[run = function(task)
      if task.id == "1" then sbx.sleep(600) end
      sbx.usage_error "the image needs uv"
    end,]])
    local run <close> = runs.of(suite, { "-j2" })
    assert_stopped(run, "the image needs uv")
    assert.same({ ["2"] = "error: usage" }, run:outcomes())
  end)

  it("when its folder is full, and loses only the line that did not fit", function()
    local suite = runs.quiz(numbered_tasks(9) .. [[
      grade = function() return { score = 1, details = { ("x"):rep(3000) } } end,]])
    local run <close> = runs.within(support.folder { ["suite.lua"] = suite })
    local limited = 'trap "" XFSZ; ulimit -f 8; exec "$0" suite.lua --out=out -j1'
    local ended = sbx.host.exec(
      { "bash", "-c", limited, support.PROGRAM },
      { cwd = run.folder.path }
    )
    run.code, run.stdout, run.stderr = ended.code, ended.stdout, ended.stderr
    assert_stopped(run, "cannot write out/results.jsonl")
    assert_resumes_to_the_end(run)
    contains(run.stderr, "Resuming, with 2 trials done")
    assert.equal(9, #run:results())
  end)
end)

describe("a run whose trials keep erring", function()
  it("stops when the provider is down, with no further retries", function()
    local down <close> = model.serve { model.responds(503, "Down") }
    local flags = down:flags { "--attempts=20", "--retries=0", "-j1" }
    local run <close> = runs.of(runs.quiz(), flags)
    assert_stopped(run, "after 8 errors in a row")
    assert.same({ 8, 8 }, { #run:results(), #down:requests() })

    local up <close> = model.serve { model.says "a" }
    assert_resumes_to_the_end(run, { "--base-url", up.url })
    contains(run.stderr, ("The endpoint was %s, and is now %s."):format(down.url, up.url))
  end)

  it("stops when the engine is gone", function()
    local suite = runs.chore(numbered_tasks(5) .. [[run = function(task, trial)
      if task.id == "2" then sbx.log "waiting" end
      while task.id == "2" and not sbx.fs.kind "gone" do sbx.sleep(0.02) end
      local _ <close> = trial:workspace()
      return { score = 1 }
    end,]])
    local run <close> = runs.within(support.folder { ["suite.lua"] = suite })
    local proxy <close> = docker.proxy {}
    local program <close> = support.background(
      { support.PROGRAM, "suite.lua", "--out=out", "-j1", "--trial-retries=0", "--max-errors=2" },
      { cwd = run.folder.path, env = { SBX_ENGINE = "docker", DOCKER_HOST = proxy.address } }
    )
    program:await "^waiting"
    sbx.fs.remove(proxy.address:match "^unix://(.*)")
    sbx.fs.write(run.folder.path .. "/gone", "")
    run.code, run.stdout = program:wait()
    run.stderr = run.stdout
    assert_stopped(run, "after 2 errors in a row")
    assert_resumes_to_the_end(run, { "--engine=docker" })
  end)

  it("goes on if a trial that was under way ends well", function()
    local suite = "local erred = 0\n"
      .. runs.quiz(numbered_tasks(5) .. [[run = function(task)
        while task.id == "1" and erred < 2 do sbx.sleep(0.01) end
        if task.id == "2" or task.id == "3" then erred = erred + 1; error "boom" end
        sbx.sleep(0.05)
        return { score = 1 }
      end,]])
    local run <close> = runs.of(suite, { "-j2", "--max-errors=2" })
    assert.same({ "finished", 5 }, { run:json("run.json").status, #run:results() })
  end)

  for name, fault in pairs {
    ["one task's own errors"] = 'assert(task.id ~= "1")',
    ["a broken image"] = 'if task.id ~= "4" then trial:workspace() end',
    ["cancelled trials"] = [[if task.id ~= "4" then
      error(require("sbx.util.errors").new("trial_cancelled", "infrastructure", "cancelled"))
    end]],
  } do
    it("neither stops nor tries again for " .. name, function()
      local suite = runs.quiz(numbered_tasks(4) .. ([[
        image = { from = "127.0.0.1:1/nothing" },
        run = function(task, trial) %s return { score = 1 } end,]]):format(fault))
      local run <close> = runs.of(suite, { "-j1", "--attempts=3", "--max-errors=2" })
      assert.same({ 1, 12, "pass" }, { run.code, #run:results(), run:outcomes()["4"] }, run.stderr)
      assert.equal("finished", run:json("run.json").status)
    end)
  end

  it("gets past tasks that always err when it is resumed", function()
    local suite = runs.quiz(numbered_tasks(5) .. [[run = function(task)
      assert(task.id > "3" and sbx.fs.kind "mended", "boom")
      return { score = 1 }
    end,]])
    local run <close> = runs.of(suite, { "-j1", "--max-errors=2" })
    assert_stopped(run, "boom")
    assert_stopped(run:resume(), "boom")
    assert.equal(4, run:json("summary.json").rows[1].error)

    sbx.fs.write(run.folder.path .. "/mended", "")
    local row = run:resume():json("summary.json").rows[1]
    assert.same({ 1, 2, 3 }, { run.code, row.pass, row.error })
    lacks(run.stdout, "stopped early")
  end)

  it("never stops with --max-errors 0", function()
    local suite = runs.quiz(numbered_tasks(10) .. "run = function() error 'boom' end,")
    local run <close> = runs.of(suite, { "--max-errors=0" })
    assert.same({ "finished", 10 }, { run:json("run.json").status, #run:results() })
  end)
end)

describe("a signal", function()
  for _, signal in ipairs { "INT", "TERM" } do
    it(signal .. " prints a command that a shell can run to go on", function()
      local suite = runs.quiz [[run = function()
        if not sbx.fs.kind "again" then sbx.log "working"; sbx.sleep(600) end
        return { score = 1 }
      end,]]
      local folder <close> = support.folder { ["suite.lua"] = suite }
      local out = "it's $HOME; a `run`"
      local argv = { support.PROGRAM, "suite.lua", "--out", out }
      local program <close> = support.background(argv, { cwd = folder.path })
      program:await "^working"
      program:signal(signal)
      local command = program:await "^To go on: (.*)"
      assert.equal(130, (program:wait()))

      sbx.fs.write(folder.path .. "/again", "")
      local resumed = sbx.host.exec({ "sh", "-c", command }, { cwd = "/" })
      assert.equal(0, resumed.code, resumed.stderr)
      contains(sbx.fs.read(("%s/%s/results.jsonl"):format(folder.path, out)), '"outcome":"pass"')
    end)
  end
end)
