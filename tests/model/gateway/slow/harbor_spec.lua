-- Trajectories, as judged by the validator of the format's makers.
local model = require "support.model"
local probe = require "model.gateway.probe"
local runs = require "support.runs"
local sbx = require "sbx"

local PYTHON = assert(os.getenv "SBX_TEST_HARBOR_PYTHON", "./dev test --full installs Harbor")
local PRICE = "--price=1,2"
local THINKS_AND_CALLS = model.replies {
  text = "Let me look.",
  reasoning = "Hmm.",
  calls = {
    { name = "bash", arguments = '{"command":"printf \'\\\\377\'"}' },
    { name = "bash", arguments = "{}" },
  },
}

local function validate(path)
  return sbx.host.exec { PYTHON, "-m", "harbor.utils.trajectory_validator", path }
end

local function assert_valid(path)
  local verdict = validate(path)
  assert(verdict.ok, verdict.stdout .. verdict.stderr)
  return sbx.json.decode(assert(sbx.fs.read(path)))
end

local function trajectory_of(run)
  return ("%s/%s/trajectory.json"):format(run.path, run:result().folder)
end

describe("Harbor's validator", function()
  it("passes the bash agent's trajectory, and not once it is spoilt", function()
    local endpoint <close> =
      model.serve { THINKS_AND_CALLS, model.calls("bash", '{"broken'), model.says "Done." }
    local run <close> = runs.of(runs.chore(), endpoint:flags { PRICE, "--repairs=1" })
    local path = trajectory_of(run)
    local trajectory = assert_valid(path)
    trajectory.steps[3].observation.results[1].source_call_id = "nobody's"
    sbx.fs.write(path, sbx.json.encode(trajectory))
    assert.is_false(validate(path).ok)
  end)

  it("passes a command agent's on each route, with the results of its calls", function()
    local id = THINKS_AND_CALLS.reply.calls[1].id
    local results = {
      ["chat/completions"] = { role = "tool", tool_call_id = id, content = "Seen." },
      responses = { type = "function_call_output", call_id = id, output = "Seen." },
      messages = {
        role = "user",
        content = { { type = "tool_result", tool_use_id = id, content = "Seen." } },
      },
    }
    for route, result in pairs(results) do
      local field = route == "responses" and "input" or "messages"
      local asked, said = { role = "user", content = "Look." }, { role = "assistant", content = "" }
      local script = probe.post("one", route, { [field] = { asked }, stream = true })
        .. probe.post("two", route, { [field] = { asked, said, result } })
      local endpoint <close> = model.serve { THINKS_AND_CALLS, model.says "Done." }
      local run <close> = probe.run(endpoint, { a = script }, { PRICE })
      local steps = assert_valid(trajectory_of(run)).steps
      assert.same(
        { source_call_id = id, content = "Seen." },
        steps[#steps - 1].observation.results[1]
      )
    end
  end)

  it("passes that of a trial that was killed", function()
    local endpoint <close> = model.serve { THINKS_AND_CALLS, model.hangs() }
    local run <close> = probe.start(endpoint, { a = "ask one; stream two" })
    run:await("a", "--> two 200")
    run.program:signal "KILL"
    assert_valid(run:finish():path_of("a", "trajectory.json"))
  end)

  for name, flags in pairs {
    ["an unmetered agent"] = { "--agent=command", "--command=echo Done.", "--agent-network" },
    ["the oracle"] = { "--agent=oracle" },
  } do
    it("passes that of " .. name, function()
      local run <close> = runs.of(runs.chore(), flags)
      assert_valid(trajectory_of(run))
    end)
  end
end)
