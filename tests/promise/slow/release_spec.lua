-- What was public in the release keeps working: its names, scripts, C programs and run folders.
local model = require "support.model"
local release = require "promise.release"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local SOLVE, DONE = model.runs "echo hello > /tmp/answer", model.says "Done."

local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do
    table.insert(list, word)
  end
  return list
end

local function matches_of(text, pattern)
  local found = {}
  for match in text:gmatch(pattern) do
    found[match] = true
  end
  return found
end

local function missing(old, new)
  assert(next(old), "the release has none")
  local names = {}
  for name in pairs(old) do
    if not new[name] then
      table.insert(names, name)
    end
  end
  return names
end

-- Today's value may have more fields, but each old one must be as it was.
local function assert_keeps(old, new, path)
  if type(old) ~= "table" or type(new) ~= "table" then
    return assert.equal(old, new, path)
  end
  for key, value in pairs(old) do
    assert_keeps(value, new[key], path .. "." .. key)
  end
end

describe("the release's names #names", function()
  it("are all in --help", function()
    local scratch <close> = release.scratch()
    local calls = words "new check shell report regrade remote ps clean doctor"
    for _, suite in ipairs(words "aider-polyglot git-surgery mc-arena patcheval") do
      table.insert(calls, suite)
    end
    for _, agent in ipairs(words "bash codex command mini-swe-agent pi") do
      table.insert(calls, "git-surgery --agent " .. agent)
    end
    for _, command in ipairs { "check", "shell" } do
      table.insert(calls, command .. " git-surgery")
    end
    local actions = words "status logs pull cancel resume clobber provision deprovision"
    table.insert(actions, "run git-surgery")
    for _, action in ipairs(actions) do
      table.insert(calls, "remote " .. action .. " --on kubernetes")
      table.insert(calls, "remote " .. action .. " --on daytona")
    end
    -- Only a flag that begins a line is declared there; the others are mentions.
    local flag = "\n +(%-%-?%a[%w-]*)"
    for _, call in ipairs(calls) do
      local arguments = words(call .. " --help")
      local old, new = scratch:released(arguments), scratch:today(arguments)
      assert.same({}, missing(matches_of(old, flag), matches_of(new, flag)), call)
    end
  end)

  it('are all in require "sbx", with their types', function()
    local scratch <close> = release.scratch()
    scratch:write(
      "names.lua",
      [[
      local sbx = require "sbx"
      local function list(prefix, names)
        for name, value in pairs(names) do
          print(prefix .. name .. ":" .. type(value))
          if type(value) == "table" and value ~= names and name ~= "__index" then
            list(prefix .. name .. ".", value)
          end
        end
      end
      list("sbx.", sbx)
      list("tree.", getmetatable(sbx.tree()).__index)]]
    )
    local old, new = scratch:released { "names.lua" }, scratch:today { "names.lua" }
    contains(old, "sbx.fs.read:function")
    assert.same({}, missing(matches_of(old, "%S+"), matches_of(new, "%S+")))
  end)
end)

describe("the release's suite #suites", function()
  for name, flags in pairs {
    ["aider-polyglot"] = { "--data", release.ROOT .. "/tests/suites/fixtures/polyglot" },
    ["git-surgery"] = { "--task=bisect-the-regression" },
    ["mc-arena"] = { "--task=chessboard" },
    patcheval = {},
  } do
    it(name .. " passes its reference and fails doing nothing", function()
      local script = ("%s/suites/%s.lua"):format(release.ROOT, name)
      for agent, outcome in pairs { oracle = "pass", noop = "fail" } do
        local scratch <close> = release.scratch()
        scratch:today { script, "--out=out", "--limit=1", "--agent", agent, table.unpack(flags) }
        assert.same({ [outcome] = 1 }, scratch:outcomes())
      end
    end)
  end
end)

describe("the release's agent file #agents", function()
  local function assert_solves(file, flags)
    local scratch <close> = release.scratch()
    local agent = "--agent=" .. release.ROOT .. "/" .. file
    scratch:today { "chores.lua", "--out=out", "--limit=1", agent, table.unpack(flags) }
    assert.same({ pass = 1 }, scratch:outcomes())
  end

  it("one-shot solves a task", function()
    local endpoint <close> = model.serve { model.says "```sh\necho hello > /tmp/answer\n```" }
    assert_solves("examples/agents/one-shot.lua", endpoint:flags())
  end)

  it("command solves a task", function()
    assert_solves("agents/command.lua", { "--command", "grep -o hello > /tmp/answer" })
  end)

  it("pi solves a task", function()
    local endpoint <close> = model.serve { SOLVE, DONE }
    assert_solves("agents/pi.lua", endpoint:flags())
  end)
end)

describe("the release's C examples #c", function()
  it("run on today's library, compiled with the released headers", function()
    local scratch <close> = release.scratch()
    local script = [[
      cmake --install "$1" --prefix "$PWD/prefix" >&2
      export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
      for example in run-command:sbx run-suite:sbx-lua; do
        cc "$2/examples/c/${example%:*}.c" -o "${example%:*}" -I "$2/core/include" \
          $(pkg-config --cflags lua5.4) $(pkg-config --libs "${example#*:}") \
          -Wl,-rpath,"$PWD/prefix/lib"
      done
      ./run-command "$3" sh -c 'echo from the sandbox; exit 3' || echo "status $?"
      ./run-suite "$2/examples/c/primes.lua" --out out]]
    local image = sbx.image(support.BASE).name
    local argv = { "sh", "-ec", script, "sh", support.PLAIN_BUILD, release.ROOT, image }
    local result = sbx.host.exec(argv, { cwd = scratch.path })
    assert(result.ok, result.stderr)
    contains(result.stdout, "from the sandbox\nstatus 3\n")
    contains(result.stdout, "Back in C, with status 0.")
    assert.same({ pass = 1 }, scratch:outcomes())
  end)
end)

describe("a run folder of the release #folders", function()
  local function assert_reports(scratch)
    local arguments = words "report out --format=json --trials"
    local old = sbx.json.decode(scratch:released(arguments))
    local new = sbx.json.decode(scratch:today(arguments))
    assert(old.rows[1] and old.trials[1])
    for _, part in ipairs { "rows", "trials" } do
      assert_keeps(old[part], new[part], part)
    end
    for _, format in ipairs(words "table csv markdown html") do
      contains(scratch:today { "report", "out", "--format", format }, old.rows[1].name)
    end
  end

  -- Task a is graded as the release graded it, and b as a stricter grader now does.
  local function assert_regrades(scratch)
    local before = scratch:results()
    scratch:write("fail-b", "")
    scratch:today { "regrade", "out" }
    for folder, result in pairs(scratch:results()) do
      assert.equal(result.task == "b" and "fail" or "pass", result.outcome, folder)
      assert_keeps(before[folder].details, result.details, "details")
      assert.same(before[folder].tokens, result.tokens)
    end
  end

  -- The release runs a and errs on b. Today's build must run only b, and just as a was run.
  local function resumed(scratch, flags)
    scratch:write("err-b", "")
    local arguments = words "chores.lua --out=out --limit=2 -j1"
    scratch:released(table.move(flags, 1, #flags, #arguments + 1, arguments), 1)
    assert_reports(scratch)
    local count = scratch:outcomes().error
    scratch:remove "err-b"
    scratch:remove "ran"
    scratch:today { "--resume", "out" }
    assert.equal(("b"):rep(count), scratch:read "ran")
    assert.same({ pass = 2 * count }, scratch:outcomes())
    local by_task = {}
    for _, result in pairs(scratch:results()) do
      by_task[result.task] = result
    end
    assert_keeps(by_task.a.details, by_task.b.details, "details")
    assert_regrades(scratch)
    return by_task.a, by_task.b
  end

  it("is reported, resumed and regraded, with oracle", function()
    local scratch <close> = release.scratch()
    local _, result = resumed(scratch, {})
    assert.equal("oracle", result.agent)
  end)

  it("keeps a suite's and an agent's own options", function()
    local scratch <close> = release.scratch()
    local flags = words [[--level hard --max-size 7 --ratio 0.25 --patience 2m --tag x --tag=-y,z
      --no-tidy --loud --agent greeter.lua --word hello --note one --note two --no-polite
      --tries 3]]
    local endpoint <close> = model.serve { DONE }
    local old, new = resumed(scratch, endpoint:flags(flags))
    local options = { level = "hard", max_size = 7, ratio = 0.25, patience = 120, tidy = false }
    assert_keeps(options, new.details.options, "options")
    assert.same({ "x", "-y,z" }, new.details.options.tag)
    local function logged(result)
      return sbx.json.decode(scratch:read("out/" .. result.folder .. "/agent.log"))
    end
    assert.same({ word = "hello", note = { "one", "two" }, polite = false, tries = 3 }, logged(new))
    assert.same(logged(old), logged(new))
  end)

  it("keeps the model's settings and the limits, with bash", function()
    local endpoint <close> = model.serve(
      { SOLVE, DONE, SOLVE, DONE, SOLVE, DONE, SOLVE, DONE },
      { key = "the-key-of-this-test" }
    )
    local scratch <close> = release.scratch()
    scratch.env = { OUR_KEY = "the-key-of-this-test" }
    local flags = words [[--api-key-env OUR_KEY --temperature 0.3 --top-p 0.9 --max-tokens 500
      --reasoning-effort low --extra-body {"seed":4,"stop":["END"]} --max-steps 9 --price 1,2,0.5
      --max-trial-tokens 90000 --max-trial-cost 3 --context-window 50000 --command-timeout 45s
      --tool-mode native --retries 1 --stall-timeout 2m --attempts 2 --repairs 1 --seed 11
      --task a --task b --pids 200 --memory 300m --cpus 0.5 --time 5m --trial-retries 0
      --max-errors 5]]
    local old, new = resumed(scratch, endpoint:flags(flags))
    assert.same({ old.tokens, old.cost }, { new.tokens, new.cost })
    assert_keeps({ pids = 200, memory = 300 << 20, time = 300 }, new.details.limits, "limits")
    assert.equal(11, new.details.options.seed)
    local requests = endpoint:requests()
    assert.equal(8, #requests)
    for _, name in ipairs(words "model temperature top_p reasoning_effort seed stop") do
      assert.same(assert(requests[1].body[name], name), requests[7].body[name], name)
    end
    local last = requests[7].body
    assert.equal(500, last.max_tokens or last.max_completion_tokens)
  end)

  it("goes on with the shipped pi", function()
    local endpoint <close> = model.serve { SOLVE, DONE, SOLVE, DONE }
    local scratch <close> = release.scratch()
    local _, result = resumed(scratch, endpoint:flags { "--agent=pi" })
    assert.equal("pi", result.agent)
  end)

  it("goes on after an interruption", function()
    local scratch <close> = release.scratch()
    scratch:write("hang-b", "")
    local argv = { release.PROGRAM, "chores.lua", "--out=out", "-j1" }
    local run <close> = support.background(argv, { cwd = scratch.path })
    run:await "hanging"
    run:signal "INT"
    assert.equal(130, (run:wait()))
    assert_reports(scratch)
    scratch:remove "hang-b"
    scratch:today { "--resume", "out" }
    assert.equal("abbc", scratch:read "ran")
    assert.same({ pass = 3 }, scratch:outcomes())
    assert_regrades(scratch)
  end)

  it("goes on with a shipped suite, and is regraded by it", function()
    local scratch <close> = release.scratch()
    scratch:released(words "git-surgery --out=out --task=bisect-the-regression --seed=3")
    assert_reports(scratch)
    scratch:today { "regrade", "out", "--suite=git-surgery" }
    assert.same({ pass = 1 }, scratch:outcomes())
    scratch:remove "out"
    scratch:released(words "git-surgery --out=out --task=bisect-the-regression --seed=3")
    -- As if the run had been killed before its first result.
    scratch:write("out/results.jsonl", "")
    scratch:today { "git-surgery", "--resume", "out" }
    assert.same({ pass = 1 }, scratch:outcomes())
  end)

  local POLYGLOT = release.ROOT .. "/tests/suites/fixtures/polyglot"
  for _, call in ipairs {
    { "aider-polyglot", "--data", POLYGLOT },
    { "aider-polyglot", "--data", POLYGLOT, "--protocol=aider" },
    { "patcheval" },
  } do
    local name = call[1]
    it(("goes on as the refusal says, with the stricter %s #stricter"):format(name), function()
      local scratch <close> = release.scratch()
      scratch:released { name, "--out=out", "--limit=1", table.unpack(call, 2) }
      assert_reports(scratch)
      local function assert_regraded()
        contains(scratch:today { "regrade", "out", "--suite", name }, "Graded again: 1 trial")
        assert.same({ pass = 1 }, scratch:outcomes())
      end
      assert_regraded()

      scratch:remove "out"
      scratch:released { name, "--out=out", "--limit=1", table.unpack(call, 2) }
      scratch:write("out/results.jsonl", "")
      scratch:today({ name, "--resume", "out" }, 2)
      scratch:today { ("%s/suites/%s.lua"):format(release.ROOT, name), "--resume", "out" }
      assert_regraded()
    end)
  end
end)
