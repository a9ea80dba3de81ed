-- The shipped agents with settings of the user's own and no gateway. So that nothing can leave, the
-- workspace has no network after all, and the endpoint that the settings name runs inside it.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"
local trials = require "agents.trials"

local RUN = [[
  image = { dockerfile = ROOT .. "/dockerfiles/git-surgery.Dockerfile" },
  run = function(task, trial)
    local with_python = trial:image()
    local agent = trial.state.setup.agent
    local images = trial.state.sandboxes.images
    local image = require("sbx.agent.install").over(agent, with_python, images)
    local box <close> = sbx.sandbox { image = image }
    box:upload(ROOT .. "/tests/support", "/tmp/endpoint")
    box:upload("script.json", "/tmp/endpoint/script.json")
    local server <close> = box:spawn({ "python3", "model_server.py" }, { cwd = "/tmp/endpoint" })
    local origin = "http://127.0.0.1:" .. server:read_line():match "%d+"
    local places = { ORIGIN = origin, URL = origin .. "/v1" }
    local home = assert(sbx.fs.tree "home")
    for _, path in ipairs(home:paths()) do
      box:write("/home/agent/" .. path, (home:read(path):gsub("<(%u+)>", places)))
    end
    return trial:solve(box, {
      prompt = "Write hello to /tmp/answer.",
      submit = function() return box:read "/tmp/answer" end,
    })
  end,
]]

local function assert_solves(agent, step, files, flags)
  local endpoint <close> = model.serve({ step, trials.DONE }, { key = "the-users-key" })
  files["script.json"] = assert(sbx.fs.read(endpoint.folder.path .. "/script.json"))
  local suite = ("local ROOT = %q; "):format(support.ROOT) .. runs.chore(RUN)
  flags = { "--agent", agent, "--agent-network", "--agent-env=MY_KEY", table.unpack(flags) }
  local run <close> = runs.of(suite, flags, { files = files, env = { MY_KEY = "the-users-key" } })
  trials.assert_outcome("pass", run)
  assert.is_false(run:result().metered)
end

describe("with its own login", function()
  it("codex follows the user's config.toml", function()
    local config = [[
      model = "scripted"
      model_provider = "mine"
      model_providers.mine = { name = "Mine", base_url = "<URL>", env_key = "MY_KEY" }
    ]]
    local step = model.calls("exec_command", sbx.json.encode { cmd = trials.SOLVE })
    assert_solves("codex", step, { ["home/.codex/config.toml"] = config }, {})
  end)

  it("claude-code follows the user's settings.json", function()
    local settings =
      [[{ "apiKeyHelper": "echo $MY_KEY", "env": { "ANTHROPIC_BASE_URL": "<ORIGIN>" } }]]
    local step = trials.runs("claude-code", trials.SOLVE)
    local files = { ["home/.claude/settings.json"] = settings }
    assert_solves("claude-code", step, files, { "--model=scripted" })
  end)

  it("opencode follows the user's opencode.json", function()
    local config = [[{ "provider": { "mine": {
      "npm": "@ai-sdk/openai-compatible", "models": { "scripted": {} },
      "options": { "baseURL": "<URL>", "apiKey": "{env:MY_KEY}" }
    } } }]]
    local files = { ["home/.config/opencode/opencode.json"] = config }
    assert_solves("opencode", model.runs(trials.SOLVE), files, { "--model=mine/scripted" })
  end)

  it("pi follows the user's models.json", function()
    local models = [[{ "providers": { "mine": {
      "api": "openai-completions", "baseUrl": "<URL>", "apiKey": "$MY_KEY",
      "models": [{ "id": "scripted" }]
    } } }]]
    local files = { ["home/.pi/agent/models.json"] = models }
    assert_solves("pi", model.runs(trials.SOLVE), files, { "--model=mine/scripted" })
  end)

  it("mini-swe-agent follows the user's .env", function()
    local settings = "OPENAI_API_BASE=<URL>\nOPENAI_API_KEY=${MY_KEY}"
    local step = model.runs(trials.SOLVE .. "; echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    local files = { ["home/.config/mini-swe-agent/.env"] = settings }
    assert_solves("mini-swe-agent", step, files, { "--model=openai/scripted" })
  end)
end)
