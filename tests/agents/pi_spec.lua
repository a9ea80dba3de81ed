-- The real Pi, against a scripted model.
local model = require "support.model"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local contains, lacks = support.assert_contains, support.assert_lacks
local assert_outcome, DONE = trials.assert_outcome, trials.DONE
local SOLVE = model.runs(trials.SOLVE)

local function pi(...)
  return trials.chore("pi", ...)
end

describe("pi", function()
  it("solves a task as any user, and continues its conversation for a repair", function()
    local endpoint <close> = model.serve {
      model.runs "echo $PPID $PATH; ls /sys/class/net",
      model.says "First try.",
      model.runs("echo $PPID; " .. trials.SOLVE),
      DONE,
    }
    local workspace = { ["AGENTS.md"] = "UNASKED", [".pi/SYSTEM.md"] = "UNASKED" }
    local run <close> = pi(endpoint, { "--repairs=1" }, { workspace = workspace })
    assert_outcome("pass", run)
    assert.same({ { score = 0 }, { score = 1 } }, run:result().turns)
    contains(run.stderr, "so Pi assumes 128000 tokens")
    lacks(trials.sent(endpoint, 1), "UNASKED")

    local pid = endpoint:heard(2):match "^(%d+) [^:]*/.sbx%-pi/bin:/image/bin:/usr/bin:/bin\nlo\n$"
    assert.equal(assert(pid, endpoint:heard(2)) .. "\n", endpoint:heard(4))
    assert.matches("Write hello.*First try.*not hello yet", trials.sent(endpoint, 3))

    local log = trials.file(run, "agent.log")
    assert.matches('"tool_execution_start".*First try.*"agent_settled"', log)
    lacks(log, "message_update")
    lacks(log, "auto_retry")
  end)

  it("aborts when its steps are used up", function()
    local endpoint <close> = model.serve { model.runs "true" }
    local run <close> = pi(endpoint, { "--max-steps=2" })
    assert_outcome("fail: steps", run)
    assert.equal(2, #endpoint:requests())
    contains(trials.file(run, "agent.log"), '"agent_settled"')
  end)

  it("loads extensions, dismisses their dialogs, and takes no prompt for a command", function()
    local files = {
      ["greet.ts"] = [[
        import { writeFileSync } from "node:fs";
        import { Type } from "typebox";
        export default (pi: any) => pi.registerTool({
          name: "greet", label: "Greet", description: "Greets.", parameters: Type.Object({}),
          async execute(_id, _arguments, _signal, _update, context) {
            const sure = await context.ui.confirm("Greet", "Are you sure?");
            writeFileSync("/tmp/answer", "hello\n");
            return { content: [{ type: "text", text: `sure: ${sure}` }] };
          },
        });
      ]],
      ["plan/index.ts"] = 'export { default } from "./command.ts";',
      ["plan/command.ts"] = [[
        export default (pi: any) => {
          pi.registerCommand("plan", { handler: async () => {} });
          pi.on("before_agent_start", (turn) => ({ systemPrompt: turn.systemPrompt + "PLANNED" }));
        };
      ]],
    }
    local endpoint <close> = model.serve { model.calls("greet", "{}"), DONE }
    local flags = { "--pi-extension=greet.ts", "--pi-extension=plan" }
    local run <close> = pi(endpoint, flags, { files = files, prompt = "/plan a greeting" })
    assert_outcome("pass", run)
    assert.matches("PLANNED.*/plan a greeting", trials.sent(endpoint, 1))
    assert.equal("sure: false", endpoint:heard(2))
  end)

  it("gets Ollama's settings and context window", function()
    local loaded = { name = model.NAME, model = model.NAME, context_length = 16384 }
    local endpoint <close> = model.serve({ SOLVE, DONE }, {
      pages = { ["/api/version"] = { version = "0.12.0" }, ["/api/ps"] = { models = { loaded } } },
    })
    local run <close> = pi(endpoint)
    assert_outcome("pass", run)
    lacks(run.stderr, "Pi assumes")
    local body = endpoint:requests()[1].body
    assert.is_nil(body.store or body.max_completion_tokens)
    assert.is_true(body.max_tokens > 8192 and body.max_tokens < 16384 - 4096)
  end)

  it("asks again after a dropped stream, and is graded when its context is full", function()
    local endpoint <close> = model.serve { model.drops "Half a thought", SOLVE, trials.OVERFLOW }
    local run <close> = pi(endpoint)
    assert_outcome("pass: context", run)
    lacks(trials.sent(endpoint, 2), "Half")
  end)

  it("is locked to one release of all its parts, each with a hash", function()
    local lock = sbx.json.decode(assert(sbx.fs.read "agents/pi/package-lock.json"))
    local version = lock.packages[""].dependencies["@earendil-works/pi-coding-agent"]
    lock.packages[""] = nil
    for path, package in pairs(lock.packages) do
      assert.is_string(package.integrity, path)
      if path:find "@earendil%-works/[^/]+$" then
        assert.equal(version, package.version, path)
      end
    end
  end)
end)
