-- sbx-lua, on the engine that SBX_ENGINE names.
local FOLDER, PROGRAM = arg[0]:match "^(.*)/", arg[-1]
package.path = FOLDER .. "/?.lua;" .. package.path
local sandbox = require "sbx.sandbox"
local sbx = require "sbx"
local work = require "work"

local LIVE_SANDBOXES = 100

local function open(labels)
  return sbx.sandbox { image = sbx.image(work.IMAGE), labels = labels }
end

-- Times whole runs of suite.lua, from the program's start to its exit.
-- The run folders stay until the end, since ext4 is slow to make files among newly deleted ones.
local function serve_runs(tasks, trials, ...)
  local flags = { "--tasks", tostring(tasks), "--limit", tostring(trials), ... }
  local runs <close> = sbx.fs.temporary_folder()
  work.serve(function()
    local out = runs.path .. "/" .. sbx.uuid()
    local argv = { PROGRAM, FOLDER .. "/suite.lua", "--out", out, table.unpack(flags) }
    local seconds = work.timed(work.run, argv).seconds
    local row = sbx.json.decode(assert(sbx.fs.read(out .. "/summary.json"))).rows[1]
    assert(row.pass == trials, "not every trial passed")
    return { seconds = seconds / trials, bytes = row.metrics.peak_memory }
  end)
end

local works = {}

function works.exec()
  local box <close> = open()
  work.serve_timed(function()
    assert(box:exec({ "true" }).ok)
  end)
end

function works.script()
  local image = sbx.image(work.IMAGE)
  open():close()
  work.serve_timed(function()
    local box <close> = sbx.sandbox { image = image }
    assert(box:write("/tmp/script.sh", work.SCRIPT))
    assert(box:exec({ "sh", "/tmp/script.sh" }).stdout == "hello\n")
  end)
end

function works.many()
  open():close()
  serve_runs(work.SCRIPTS, work.SCRIPTS, "--sandboxed")
end

function works.run()
  open():close()
  serve_runs(200, 200, "--sandboxed")
end

local function submit(out, files)
  return { PROGRAM, FOLDER .. "/submission.lua", "--out", out.path, "--files", tostring(files) }
end

local function time_submission(out, argv)
  local seconds = work.timed(work.run, argv).seconds
  local row = sbx.json.decode(assert(sbx.fs.read(out.path .. "/summary.json"))).rows[1]
  assert(row.pass == 1, "the submission did not arrive whole")
  return { seconds = seconds, bytes = row.metrics.peak_memory }
end

local function serve_submissions(files, regrades)
  work.serve(function()
    local out <close> = sbx.fs.temporary_folder()
    local sample = time_submission(out, submit(out, files))
    return regrades and time_submission(out, { PROGRAM, "regrade", out.path }) or sample
  end)
end

function works.submission()
  serve_submissions(1)
end

function works.submission_of_many()
  serve_submissions(50000)
end

function works.regrade()
  serve_submissions(1, true)
end

function works.regrade_of_many()
  serve_submissions(50000, true)
end

function works.output()
  local box <close> = open()
  work.serve(function()
    local sample = work.timed(function()
      assert(box:exec(work.FLOOD).stdout_bytes == 1 << 30)
    end)
    sample.bytes = work.peak_memory()
    return sample
  end)
end

function works.pipe()
  local box <close> = open()
  work.serve_timed(function()
    assert(box:exec(work.FLOOD .. " | cat >/dev/null").ok)
  end)
end

-- `run` takes a command and returns its output.
local function serve_downloads(host, run)
  local source <close> = assert(io.popen(("exec python3 %s/source.py"):format(FOLDER)))
  local command = ("dd bs=1M of=/dev/null </dev/tcp/%s/%d 2>&1"):format(host, source:read "l")
  work.serve(function()
    local sample = work.timed(function()
      assert(run({ "bash", "-c", command }):find("\n" .. (1 << 30) .. " bytes"))
    end)
    sample.bytes = work.peak_memory()
    return sample
  end)
end

function works.download()
  local box <close> = sbx.sandbox { image = work.IMAGE, network = { allow = { "127.0.0.1" } } }
  serve_downloads("host.docker.internal", function(argv)
    return box:exec(argv).stdout
  end)
end

function works.direct_download()
  serve_downloads("127.0.0.1", work.run)
end

function works.files()
  local box <close> = open()
  work.serve_copies(function(from, inside, to)
    assert(box:upload(from, inside))
    assert(box:download(inside, to))
  end)
end

function works.environment()
  local image = sbx.image(work.IMAGE)
  open():close()
  work.serve_timed(function()
    local box <close> = sbx.sandbox { image = image }
    sandbox.listen(box)
    assert(box:write("/tmp/config.json", work.CONFIG))
  end)
end

local function with_new_files()
  local box = sbx.sandbox { image = work.IMAGE, user = "root" }
  assert(box:exec(work.NEW_FILES).ok)
  return box
end

function works.snapshot()
  local box <close> = with_new_files()
  work.serve(function()
    local started = sbx.now()
    local snapshot <close> = box:snapshot()
    local copy <close> = sbx.sandbox { image = snapshot, user = "root" }
    assert(copy:exec(work.HAS_NEW_FILES).ok)
    return { seconds = sbx.now() - started }
  end)
end

local function serve_sandboxes(image, command)
  work.serve_timed(function()
    local box <close> = sbx.sandbox { image = image, user = "root" }
    assert(box:exec(command).ok)
  end)
end

function works.copy()
  local box <close> = with_new_files()
  local snapshot <close> = box:snapshot()
  serve_sandboxes(snapshot, work.HAS_NEW_FILES)
end

function works.plain_sandbox()
  serve_sandboxes(sbx.image(work.IMAGE), { "test", "-s", "/etc/passwd" })
end

function works.memory()
  work.serve(function()
    local boxes = sbx.parallel(work.numbers(LIVE_SANDBOXES), 4, function()
      return open()
    end)
    sbx.parallel(boxes, #boxes, function(box)
      assert(box:exec({ "true" }).ok)
    end)
    local sample = { bytes = work.peak_memory() }
    sbx.parallel(boxes, 4, boxes[1].close)
    return sample
  end)
end

function works.few_trials()
  serve_runs(1000, 1000)
end

function works.few_trials_of_many()
  serve_runs(10000, 1000)
end

function works.many_trials()
  serve_runs(10000, 10000)
end

function works.help()
  work.serve_timed(function()
    work.run { PROGRAM, "--help" }
  end)
end

function works.sigkill()
  work.serve(function()
    local mark = sbx.uuid()
    assert(sbx.host.exec({ PROGRAM, arg[0], "be_killed", mark }).code == 128 + 9)
    return work.timed(function()
      repeat
        local left =
          work.run { "docker", "ps", "--all", "--quiet", "--filter=label=bench=" .. mark }
      until left == ""
    end)
  end)
end

function works.be_killed()
  local _ = sbx.parallel(work.numbers(5), 5, function()
    local box = open { bench = arg[2] }
    box:spawn "sleep 600 & while :; do :; done"
    box:exec "true"
    return box
  end)
  os.execute "kill -KILL $PPID"
end

works[arg[1]]()
