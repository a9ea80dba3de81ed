-- `--agent command`: what it is given, and how it ends.
local docker = require "support.docker"
local model = require "support.model"
local probe = require "model.gateway.probe"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

local HI = model.says "Hi."

describe("the command agent", function()
  it("runs its text with the prompt on stdin, and variables that lead to the gateway", function()
    local endpoint <close> = model.serve { HI }
    local command = "cat; echo; env; echo hello > /tmp/answer"
    local flags = endpoint:flags { "--agent=command", "--command", command }
    local run <close> = runs.of(runs.chore(), flags, { env = { OF_THE_HOST = "1" } })
    local result = run:result()
    assert.same({ "pass", "command", true }, { result.outcome, result.agent, result.metered })

    local log = run:read(result.folder .. "/agent.log")
    assert.matches("^Write hello to /tmp/answer%.\n", log)
    local origin = assert(log:match "\nANTHROPIC_BASE_URL=(http://127%.0%.0%.1:%d+)\n")
    contains(log, ("\nOPENAI_BASE_URL=%s/v1\n"):format(origin))
    contains(log, ("\nOPENAI_API_BASE=%s/v1\n"):format(origin))
    contains(log, "\nSBX_MODEL=" .. model.NAME)
    assert.matches("\nOPENAI_API_KEY=%S", log)
    assert.matches("\nANTHROPIC_API_KEY=%S", log)
    lacks(log, "OF_THE_HOST")
    assert.equal(command, run:json("run.json").agent.options.command)
  end)

  it("is graded if it fails, unless the model had not yet answered", function()
    local endpoint <close> = model.serve { HI }
    local run <close> = probe.run(endpoint, {
      solved = "ask it; solve; exit 3",
      killed = "ask it; kill -KILL $$",
      never_began = "echo 'no such flag: --yes' >&2; exit 2",
      leaves_a_child = "ask it; solve; sleep 600 &",
    })
    assert.same({
      solved = "pass: agent_failed",
      killed = "fail: agent_failed",
      never_began = "error: agent_failed",
      leaves_a_child = "pass",
    }, run:outcomes())
    contains(run:result_of("never_began").error.message, "no such flag: --yes")
  end)

  it("gets SIGTERM when its time is up, and is graded", function()
    local endpoint <close> = model.serve { HI }
    local script = "trap 'solve; exit' TERM; while :; do sleep 0.05; done"
    local run <close> = probe.run(endpoint, { a = script }, { "--time=2" })
    assert.same({ a = "pass: time" }, run:outcomes())
  end)

  it("can be cancelled alone, and leaves its partial work in the user's folder", function()
    local endpoint <close> = model.serve { model.holds "Hi." }
    local script = 'echo "half of $TASK" > work; stream it && solve'
    local flags = { "--agent-workspace=kept" }
    local run <close> = probe.start(endpoint, { a = script, b = script, c = script }, flags)
    for _, task in ipairs { "a", "b", "c" } do
      run:await(task, "--> it 200")
    end
    sbx.fs.write(run:path_of("b", "cancel"), "")
    support.eventually(function()
      return sbx.fs.read(run.path .. "/results.jsonl"):find "\n"
    end)
    sbx.fs.write(endpoint.release, "")
    assert.same({ a = "pass", b = "error: trial_cancelled", c = "pass" }, run:finish():outcomes())

    for _, result in ipairs(run:results()) do
      contains(result.workspace, "/kept/")
      assert.equal(("half of %s\n"):format(result.task), sbx.fs.read(result.workspace .. "/work"))
    end
  end)

  it("keeps its history when the run is killed outright", function()
    local endpoint <close> = model.serve { model.runs "ls", model.hangs() }
    local run <close> = probe.start(endpoint, { a = "ask one; stream two" }, { "--engine=docker" })
    run:await("a", "--> two 200")
    run.program:signal "KILL"
    run:finish()
    local trajectory = run:json_of("a", "trajectory.json")
    assert.equal("user", trajectory.steps[1].source)
    assert.equal("ls", trajectory.steps[2].tool_calls[1].arguments.command)
    support.eventually(function()
      return #docker.containers("sbx.run=" .. run:json("run.json").id) == 0
    end)
  end)

  it("needs --command, but no model", function()
    local endpoint <close> = model.serve { HI }
    local no_command <close> = runs.of(runs.chore(), endpoint:flags { "--agent=command" })
    no_command:assert_refused "--command"
    local flags = { "--agent=command", "--command=echo hello > /tmp/answer" }
    local no_model <close> = runs.of(runs.chore(), flags)
    assert.same({ a = "pass" }, no_model:outcomes())
    support.assert_contains(no_model.stderr, "runs without one")
  end)

  it("with its own login needs no model, and has the login hidden", function()
    local command = [[
      echo "out $MY_LOGIN"; echo "err $MY_LOGIN" >&2; echo "gateway: ${OPENAI_BASE_URL-none}"
      echo hello > /tmp/answer]]
    local flags =
      { "--agent=command", "--command", command, "--agent-env=MY_LOGIN", "--agent-network" }
    local run <close> = runs.of(runs.chore(), flags, { env = { MY_LOGIN = "login-0123456789" } })
    local result = run:result()
    assert.same({ "pass", sbx.json.null, false }, { result.outcome, result.model, result.metered })
    assert.equal("out [hidden]\ngateway: none\n", run:read(result.folder .. "/agent.log"))
    assert.equal("err [hidden]\n", run:read(result.folder .. "/agent.stderr"))
    lacks(run:everything(), "login-0123456789")
  end)

  it("is refused access to what is not there, or is outside the home", function()
    local endpoint <close> = model.serve { HI }
    for flag, named in pairs {
      ["--agent-env=NO_SUCH_LOGIN"] = "NO_SUCH_LOGIN",
      ["--agent-home=.no-such-tool"] = ".no-such-tool",
      ["--agent-home=../elsewhere"] = "../elsewhere",
    } do
      local flags = endpoint:flags { "--agent=command", "--command=true", flag }
      local run <close> = runs.of(runs.chore(), flags)
      run:assert_refused(named)
    end
  end)
end)
