-- --resume: what runs again, and what a run folder may look like.
local model = require "support.model"
local resumes = require "run.resumes"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks
local beside, erred_run, ran, rewrite =
  resumes.beside, resumes.erred_run, resumes.ran, resumes.rewrite

describe("a resumed run", function()
  it("runs the errors again, from any folder, as it was set up", function()
    local run <close> = erred_run(
      { "--level", "5", "--no-tidy", "--memory=64m" },
      { env = { SBX_PIDS = 9 } }
    )
    local first = run:json "run.json"
    contains(run.stderr, ("To go on: %s --resume %s\n"):format(support.PROGRAM, run.path))

    run:resume({}, { cwd = "/" })
    assert.same({ 0, "abcb" }, { run.code, ran(run) }, run.stderr)
    assert.same(run:results()[1].details, run:results()[4].details)
    assert.matches("oracle +66.7%% +2/3 +1 +0 ", run.stdout)
    contains(run.stderr, "[3/3] pass    b")
    lacks(run.stderr, "To go on")
    local row, record = run:json("summary.json").rows[1], run:json "run.json"
    assert.same({ 2, 1, 0, 1 }, { row.pass, row.fail, row.error, row.earlier_tries.count })
    assert.same({ first.id, "finished", 1 }, { record.id, record.status, #record.resumes })
    assert.same(first.limit_origins, record.limit_origins)
    contains(run:read "earlier/b/oracle/1/1/error.txt", "boom")
    assert.is_nil(sbx.fs.kind(run.path .. "/trials/b/oracle/1/error.txt"))

    run:resume { beside(run, "suite.lua") }
    assert.same({ 0, "abcb" }, { run.code, ran(run) }, run.stderr)
    assert.matches("oracle +66.7%%", run.stdout)
  end)

  it("loses and repeats nothing over two kills, and has one writer at a time", function()
    local files = { ["suite.lua"] = runs.quiz(resumes.STEERED), ["hang-b"] = "", ["hang-c"] = "" }
    local run <close> = runs.within(support.folder(files))
    for task, flag in ipairs { "--out=out", "--resume=out" } do
      local argv = { support.PROGRAM, "suite.lua", "-j1", flag }
      local program <close> = support.background(argv, { cwd = run.folder.path })
      program:await "^hanging"
      contains(run:resume().stderr, "is in use: another sbx-lua is writing that run")
      assert.equal(2, run.code)
      program:signal "KILL"
      program:wait()
      sbx.fs.remove(beside(run, task == 1 and "hang-b" or "hang-c"))
    end
    run:resume()
    assert.same({ 0, "abbcc", 3 }, { run.code, ran(run), #run:results() }, run.stderr)
    assert.equal("work", run:read "earlier/c/oracle/1/1/partial")
    assert.is_nil(sbx.fs.kind(run.path .. "/trials/c/oracle/1/partial"))
  end)

  for name, case in pairs {
    ["a half-written last line"] = { "abccb", "[^\n][^\n]\n$", "" },
    ["a last line of zeros"] = { "abccb", "[^\n]*\n$", "\0\0\0\n" },
    ["no last line break"] = { "abcb", "\n$", "" },
    ["CRLF and blank lines"] = { "abcb", "\n", "\r\n \r\n" },
    ["a byte-order mark"] = { "abcb", "^", "\u{FEFF}" },
  } do
    it("takes results with " .. name, function()
      local run <close> = erred_run()
      rewrite(run, "results.jsonl", function(lines)
        return lines:gsub(case[2], case[3])
      end)
      rewrite(run, "run.json", function(record)
        return "\u{FEFF}" .. record:gsub("\n", "\r\n")
      end)
      assert.same({ 0, case[1] }, { run:resume().code, ran(run) }, run.stderr)
      assert.same({ 0, case[1] }, { run:resume().code, ran(run) }, run.stderr)
      assert.equal(1, run:json("summary.json").rows[1].coverage)
    end)
  end

  it("takes its own command again, in other words too, and flags that change no result", function()
    local run <close> = erred_run { "--time=2m", "--task", "*", "--level=2" }
    local same = { "--time=120", "--task=*", "--level=2.0", "--agent=oracle", "--out=out" }
    run:resume {
      "suite.lua",
      "-j",
      "3",
      "--engine=" .. support.ENGINE,
      "--pids=256",
      table.unpack(same),
    }
    assert.same({ 0, "abcb", 3 }, { run.code, ran(run), run:json("run.json").jobs }, run.stderr)
  end)

  it("ignores and keeps the fields that another version added", function()
    local run <close> = erred_run()
    rewrite(run, "run.json", function(source)
      local record = sbx.json.decode(source)
      record.novel, record.agent.novel, record.limits.novel, record.limits.disk = 1, 2, 3, nil
      return sbx.json.encode(record)
    end)
    assert.equal(0, run:resume().code, run.stderr)
    assert.equal(1, run:json("run.json").novel)
  end)

  it("may have another version of its suite, if the two are listed as alike", function()
    local run <close> = erred_run()
    sbx.fs.write(beside(run, "suite/note"), "New.")
    local old, new = run:resume().stderr:match "its hash was (%x+), and is now (%x+)"
    sbx.fs.write(beside(run, "suite.hashes"), old .. " The first.\n")
    assert.equal(2, run:resume().code)
    sbx.fs.write(beside(run, "suite.hashes"), ("%s The first.\r\n%s A note.\r\n"):format(old, new))
    assert.equal(0, run:resume().code, run.stderr)
    contains(run:json("run.json").suite.hash, old)
    contains(run:json("run.json").resumes[1].suite_hash, new)
  end)

  it("may lie among its suite's files", function()
    for _, out in ipairs { "suite", "suite/[1]" } do
      local folder <close> = support.folder { ["suite.lua"] = runs.quiz() }
      support.sbx_lua({ "suite.lua", "--out", out }, { cwd = folder.path })
      local resumed = support.sbx_lua({ "--resume", out }, { cwd = folder.path })
      assert.equal(0, resumed.code, resumed.stderr)
    end
  end)

  it("sums costs, and counts unmetered and flagged trials", function()
    local run <close> = erred_run()
    lacks(run.stdout, "cost")
    rewrite(run, "results.jsonl", function(lines)
      lines = lines:gsub('"task":"a"', '%0,"cost":1.25,"metered":false,"flags":[]')
      lines = lines:gsub('"task":"b"', '%0,"cost":0.125,"metered":false')
      return lines:gsub('"task":"c"', '%0,"cost":0.5,"metered":true,"flags":["peeked"]')
    end)
    local row = run:resume():json("summary.json").rows[1]
    assert.same({ 1.75, 0.125 }, { row.cost, row.earlier_tries.cost })
    assert.same({ 1, 1 }, { row.unmetered, row.flagged })
    assert.matches("cost +agent time.*%$1.75", run.stdout)
    contains(run.stdout, "Not metered: 1 trial")
    contains(run.stdout, "Flagged for a person to read: 1 trial")
    contains(run.stdout, "run again: 0 tokens, $0.1250")
  end)

  it("holds one earlier result in memory at a time", function()
    local suite = runs.quiz [[run = function()
      local peak = io.open("/proc/self/status"):read("a"):match "VmHWM:%s*(%d+)"
      return { score = 1, details = { tonumber(peak) } }
    end,]]
    local run <close> = runs.of(suite)
    local result = run:result()
    local fresh_kib = result.details[1]
    result.outcome, result.details = "error", { ("x"):rep(100000) }
    sbx.fs.write(run.path .. "/results.jsonl", (sbx.json.encode(result) .. "\n"):rep(500))
    run:resume({}, { env = { ASAN_OPTIONS = "quarantine_size_mb=1" } })
    assert.equal(500, run:json("summary.json").rows[1].earlier_tries.count)
    assert.is_true(run:result().details[1] < fresh_kib + 25000)
  end)
end)

-- Version 0.1.0 wrote it, and was killed. It must never be written anew.
describe("a folder from the first release", function()
  local function released_run()
    local folder = support.folder()
    sbx.fs.tree("tests/results/fixtures/format-1"):save(folder.path)
    assert(os.rename(folder.path .. "/run", folder.path .. "/out"))
    return runs.within(folder)
  end

  local function released_run_of(name, hash)
    local run = released_run()
    rewrite(run, "run.json", function(source)
      local record = sbx.json.decode(source)
      record.suite = { name = name, hash = hash, options = {} }
      return sbx.json.encode(record)
    end)
    return run
  end

  -- After a change that leaves a suite's scores alone, add its new hash to suites/NAME.hashes.
  for name, hash in pairs { ["git-surgery"] = "ac011e5a9899862a", ["mc-arena"] = "3b53c1e93b3cd993" } do
    it("is taken by today's " .. name, function()
      local run <close> = released_run_of(name, hash)
      assert.equal(0, run:resume({ "--show-config" }).code, run.stderr)
      assert.matches("pids +99 +SBX_PIDS", run.stdout)
    end)
  end

  for name, hash in pairs { ["aider-polyglot"] = "c8f6470e7599d19d", patcheval = "246ca8a79c6c7964" } do
    it("is refused by today's stricter " .. name .. ", which says how to go on", function()
      local run <close> = released_run_of(name, hash)
      assert.equal(2, run:resume({ "--show-config" }).code, run.stderr)
      contains(run.stderr, ("sbx-lua OLD/%s.lua --resume "):format(name))
      assert.matches("sbx%-lua regrade %S+/out %-%-suite /", run.stderr)
    end)
  end

  it("goes on with the settings that it records", function()
    local run <close> = released_run()
    local endpoint <close> =
      model.serve { model.says "missing", model.says "no", model.says "errs" }

    run:resume { "quiz.lua", "--base-url", endpoint.url, "--temperature=0.3" }
    contains(run.stderr, "--temperature was 0.2, and is now 0.3")
    run:resume { "quiz.lua", "--base-url", endpoint.url }
    assert.equal(0, run.code, run.stderr)
    assert.same(
      { passes = "pass", fails = "fail", errs = "pass", missing = "pass" },
      run:outcomes()
    )
    local requests, record = endpoint:requests(), run:json "run.json"
    assert.same({ 3, 0.2, 5 }, { #requests, requests[1].body.temperature, requests[1].body.top_k })
    assert.equal("Write missing x y", endpoint:heard(1))
    assert.same({ 99, 1 << 30 }, { record.limits.pids, record.limits.memory })
    assert.same({ 7, 3 }, { record.budgets.steps, record.seed })
    local row = run:json("summary.json").rows[1]
    assert.same({ 0.5, 0.75 }, row.score_by_turn)
    assert.same({ 600, 100 }, { row.tokens.input, row.earlier_tries.tokens.input })
    assert.equal(0, run:resume({}, { cwd = "/" }).code, run.stderr)
  end)
end)
