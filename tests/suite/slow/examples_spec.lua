local Desk = require "support.desk"
local examples = require "suite.examples"
local model = require "support.model"
local pages = require "suite.pages"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

for _, path in ipairs(pages.paths()) do
  describe(path, function()
    local desk
    lazy_setup(function()
      desk = Desk.new()
    end)
    lazy_teardown(function()
      desk:__close()
    end)

    for _, block in ipairs(pages.blocks(assert(sbx.fs.read(path)))) do
      if examples.LANGUAGES[block.language] then
        it(("line %d: %s"):format(block.line, block.advice or block.language), function()
          examples.try(block, desk)
        end)
      end
    end
  end)
end

describe("an example", function()
  local function refusal(markdown)
    local desk <close> = Desk.new()
    return support.raised(examples.try, assert(pages.blocks(markdown)[1]), desk)
  end

  it("fails if it is wrong, or is a fragment that says nothing", function()
    for markdown, message in pairs {
      ['```lua\nrequire("sbx").sandbx {}\n```'] = "sandbx",
      ["- Indented:\n  ~~~Lua\n  limits = {}\n  ~~~"] = "it is a fragment",
      ["<!-- example: completed by nobody -->\n```lua\n```"] = "means nothing",
      ["<!-- example: not run -->\n```lua\n```"] = "means nothing",
      ["<!-- example: not run, since it is slow -->\n```lua\nend\n```"] = "not valid Lua",
      ["<!-- example: run -->\n```sh\nsbx-lua new\ntrue\n```"] = "give one name",
      ["```sh\n./dev run mc-arena \\\n  --modle 'a b'\n```"] = "unknown option '--modle'",
    } do
      support.assert_contains(refusal(markdown), message)
    end
  end)
end)

describe("examples/agents/one-shot.lua", function()
  it("runs the script in the model's reply", function()
    local endpoint <close> =
      model.serve { model.says "So:\n```sh\necho hello | tee /tmp/answer\n```" }
    local agent = support.ROOT .. "/examples/agents/one-shot.lua"
    local run <close> = runs.of(runs.chore(), endpoint:flags { "--agent", agent })
    assert.same({ a = "pass" }, run:outcomes())
    support.assert_contains(endpoint:heard(1), "Write hello to /tmp/answer.")
    support.assert_contains(run:read(run:result().folder .. "/agent.log"), "hello")
  end)
end)
