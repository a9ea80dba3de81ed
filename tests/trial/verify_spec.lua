-- Grading in the live sandbox.
local Desk = require "support.desk"
local agent_file = require "agent.agent_file"
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local SERVER = [[perl -MIO::Socket::INET -e '
  $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:7000", Listen => 5) or die;
  open(UP, ">/tmp/up"); print { $s->accept } "hello\n" while 1']]
local START = ("(%s &); until [ -e /tmp/up ]; do sleep 0.01; done"):format(SERVER)

-- The task is to leave a server running. `checks` is Lua text that `verify` runs first.
local function live(checks)
  return runs.chore(([[
    grade = nil,
    run = function(_, trial)
      local box <close> = trial:workspace()
      box:exec "echo set-up"
      return trial:solve(box, {
        prompt = "Start a server.",
        reference = function() box:exec(%q) end,
        verify = function(same)
          %s
          local said = same:exec({ "bash", "-c", "cat </dev/tcp/127.0.0.1/7000" }, { timeout = 30 })
          return { score = said.stdout == "hello\n" and 1 or 0, feedback = "No answer." }
        end,
      })
    end,]]):format(START, checks or ""))
end

local function by_command(command, suite)
  return runs.of(suite, { "--agent=command", "--command", command })
end

describe("verify", function()
  it("grades the running sandbox, and is logged and timed as grading", function()
    local run <close> = runs.of(live 'same:exec "sleep 0.2"')
    local result = run:result()
    assert.same(
      { "pass", "live", { { score = 1 } } },
      { result.outcome, result.graded, result.turns }
    )
    assert.is_true(result.seconds.grading >= 0.2)
    local log = run:read(result.folder .. "/grader.log")
    contains(
      log,
      "$ bash -c cat </dev/tcp/127.0.0.1/7000\nhello\n[exit status 0]\nTurn 1: score 1."
    )
    lacks(log, "set-up")
    lacks(log, "perl")
    contains(support.sbx_lua({ "report", run.path, "--task=a" }).stdout, "live, in the agent's")
  end)

  it("finds a server that the bash agent started with &, in a repair turn", function()
    local start = SERVER .. " & until [ -e /tmp/up ]; do sleep 0.01; done"
    local endpoint <close> =
      model.serve { model.says "Done.", model.runs(start), model.says "Now." }
    local run <close> = runs.of(live(), endpoint:flags { "--repairs=2" })
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    assert.equal("No answer.", endpoint:heard(2))
    lacks(run:read(run:result().folder .. "/grader.log"), "perl")
  end)

  it("finds it after a budget has cut the agent off", function()
    local endpoint <close> = model.serve { model.runs(START), model.runs "true" }
    local run <close> = runs.of(live(), endpoint:flags { "--max-steps=2" })
    assert.same({ a = "pass: steps" }, run:outcomes())
  end)

  it("finds it, and not the agent's program, after that has failed or been cut off", function()
    local gone = 'assert(not same:exec "grep -qs [z]zz /proc/*/environ".ok, "the agent runs")'
    local failed <close> = by_command(START .. "; exit 3", live())
    assert.same({ a = "pass: agent_failed" }, failed:outcomes())
    local late <close> = agent_file.run(
      ([[gateway = false, command = %q, on_line = function(_, turn) turn:stop "time" end]]):format(
        START .. "; MARK=zzz sh -c 'echo up; sleep 600'"
      ),
      { suite = live(gone) }
    )
    assert.same({ a = "pass: time" }, late:outcomes())
  end)

  it("runs while a lasting agent stands still, and gives that back for a repair", function()
    local still = [[
      local pid = same:read "/tmp/agent"
      assert(same:exec(("grep -q stopped /proc/%d/status"):format(pid)).ok)]]
    local run <close> = agent_file.run(
      ([[gateway = false, work = function(turn)
        turn.state.shell = turn.state.shell or turn:spawn "echo $$ >/tmp/agent; exec sh"
        turn.state.shell:write((turn.number == 2 and %q or "true") .. "; echo done\n")
        assert(turn.state.shell:read_line { timeout = 30 } == "done")
      end]]):format(START),
      { suite = live(still), flags = { "--repairs=1" } }
    )
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns, run.stderr)
  end)

  it("cannot reach the model", function()
    local asks = [[
      local port = same:read("/tmp/gateway"):match ":(%d+)"
      local ask = "exec 3<>/dev/tcp/127.0.0.1/%s; "
        .. "printf 'GET /v1/models HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3"
      local answer = same:exec({ "bash", "-c", ask:format(port) }, { timeout = 0.5 })
      do return { score = 1, details = { answer.stdout, answer.timed_out } } end]]
    local endpoint <close> = model.serve { model.says "Hi." }
    local flags =
      endpoint:flags { "--agent=command", "--command=echo $OPENAI_BASE_URL >/tmp/gateway" }
    local run <close> = runs.of(live(asks), flags)
    assert.same({ "", true }, run:result().details)
  end)

  it("blames the model for what it did to the sandbox, and the suite for the rest", function()
    local wrecked <close> = by_command("rm /bin/bash /bin/sh", live())
    assert.same({ a = "fail" }, wrecked:outcomes())
    local as_deploy = live('same:exec("id", { user = "deploy" })'):gsub(
      "workspace%(%)",
      'workspace { capabilities = "container" }'
    )
    local no_user <close> = by_command("true", as_deploy)
    assert.same({ a = "fail: unknown_user" }, no_user:outcomes())
    contains(no_user.stderr, "no user 'deploy'. Such trials fail")
    local misspelt <close> = runs.of(as_deploy)
    assert.same({ a = "error: unknown_user" }, misspelt:outcomes())
    local mistaken <close> = runs.of(live "do return { score = 2 } end")
    assert.same({ a = "error: invalid" }, mistaken:outcomes())
    contains(mistaken.stderr, "the verdict from the suite's verify: score must be")
  end)

  it("is not the only place where a user that the model did not make is its failure", function()
    local as_deploy =
      [[trial:sandbox({ capabilities = "container" }):exec("id", { user = "deploy" })]]
    local solve = 'trial:solve(trial:workspace(), { prompt = "", submit = os.date })'
    for _, fields in ipairs {
      "run = function(_, trial) return %s end, grade = function(_, _, trial) %s end,",
      "run = function(_, trial) %s; %s end, grade = function() return { score = 1 } end,",
    } do
      local run <close> = by_command("true", runs.chore(fields:format(solve, as_deploy)))
      assert.same({ a = "fail: unknown_user" }, run:outcomes())
    end
  end)

  it("nor does regrading fail a trial for a user that the suite has misspelt since", function()
    local function with_user(user)
      local grade = [[grade = function(_, _, trial)
        trial:sandbox({ capabilities = "container" }):exec("id", { user = %q })
        return { score = 1 }
      end,]]
      return runs.chore(grade:format(user))
    end
    local run <close> = runs.of(with_user "root")
    require("sbx").fs.write(run.folder.path .. "/suite.lua", with_user "rooot")
    contains(support.sbx_lua({ "regrade", run.path }).stderr, "no user 'rooot'")
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("goes instead of submit", function()
    for _, fields in ipairs { "", "submit = os.exit, verify = os.exit" } do
      local run <close> = runs.of(runs.chore(([[run = function(_, trial)
        return trial:solve(trial:workspace(), { prompt = "", reference = os.exit, %s })
      end,]]):format(fields)))
      contains(run:result().error.message, "trial:solve: give either submit")
    end
  end)

  it("works with check, shell and a derived suite's verdict", function()
    local desk <close> = Desk.new {
      ["live.lua"] = live(),
      ["half.lua"] = support.with_preamble [[return sbx.derive("live.lua", { name = "half",
        verdict = function(was, task) return { score = was.score / 2, reason = task.id } end })]],
    }
    contains(desk:expect(0, { "check", "live.lua", "--attempts=1" }).stdout, "passes the check")
    contains(desk:expect(0, { "shell", "live.lua" }, { stdin = START }).stdout, "a: pass")
    desk:expect(0, { "half.lua", "--out", "out" })
    assert.same({ { score = 0.5, reason = "a" } }, desk:json("out/results.jsonl").turns)
  end)

  it("is left alone by regrade, which says why", function()
    local mixed = runs.chore(runs.tasks { "live", "apart" } .. [[
      run = function(task, trial)
        local assignment = { prompt = "", reference = os.time }
        assignment[task.id == "live" and "verify" or "submit"] = function()
          return task.id == "live" and { score = 1 } or ""
        end
        return trial:solve(trial:workspace(), assignment)
      end,]])
    local run <close> = runs.of(mixed, { "-j1" })
    local before = run:results()[1]
    local again = support.sbx_lua { "regrade", run.path }
    contains(again.stdout, "Left as before: 1 trial, since verify graded the live sandbox")
    assert.same(before, run:results()[1])
    assert.equal("apart", run:results()[2].graded)

    local only <close> = runs.of(live())
    local refused = support.sbx_lua { "regrade", only.path }
    assert.equal(2, refused.code)
    contains(refused.stderr, "what verify graded in a live sandbox cannot be regraded")
  end)
end)
