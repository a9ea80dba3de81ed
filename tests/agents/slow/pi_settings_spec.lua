-- The real Pi, with extensions and with a server that needs settings of its own.
local model = require "support.model"
local support = require "support"
local trials = require "agents.trials"

local lacks = support.assert_lacks
local assert_outcome, DONE = trials.assert_outcome, trials.DONE
local SOLVE = model.runs(trials.SOLVE)

local function pi(...)
  return trials.chore("pi", ...)
end

describe("pi", function()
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
end)
