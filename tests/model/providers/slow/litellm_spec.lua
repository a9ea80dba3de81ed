-- The bash agent behind LiteLLM's real proxy, which translates each API to the scripted endpoint's.
local lineup = require "model.providers.lineup"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local CLIENTS = assert(os.getenv "SBX_TEST_MODEL_CLIENTS", "./dev test --full installs LiteLLM")
local KEY = "sk-the-proxys-key"
local SCRIPT = {
  model.replies { reasoning = "Look.", calls = { lineup.bash "expr 40 + 2", lineup.bash "pwd" } },
  model.replies { text = "Writing it.", calls = { lineup.bash "echo hello > /tmp/answer" } },
  model.replies { reasoning = "That will do.", text = "Done." },
}

-- LiteLLM's name for each kind of upstream: a plain server of chat, and two strict stand-ins.
local UPSTREAMS = {
  { id = "hosted_vllm/scripted" },
  { id = "openai/responses/gpt-5.6-terra", provider = "openai" },
  { id = "anthropic/claude-opus-5", provider = "anthropic" },
}
local APIS = { "chat", "responses", "messages" }

describe("through LiteLLM's proxy", function()
  local endpoints, folder, proxy, url = {}, nil, nil, nil

  setup(function()
    local routes = {}
    for _, upstream in ipairs(UPSTREAMS) do
      for _, api in ipairs(APIS) do
        local name = ("%s-to-%s"):format(api, upstream.id:match "^[^/]+")
        local endpoint = model.serve(
          { [upstream.id:match "[^/]+$"] = SCRIPT },
          { provider = upstream.provider }
        )
        local base = upstream.provider == "anthropic" and endpoint.origin or endpoint.url
        endpoints[name] = endpoint
        table.insert(routes, {
          model_name = name,
          litellm_params = { model = upstream.id, api_base = base, api_key = "none" },
        })
      end
    end
    folder = support.folder {
      ["config.yaml"] = sbx.json.encode {
        model_list = routes,
        general_settings = { master_key = KEY },
      },
    }
    -- Without the variables, it fetches its tables from the web.
    proxy = support.background({
      CLIENTS .. "/bin/litellm",
      "--config=config.yaml",
      "--host=127.0.0.1",
      "--port=0",
    }, {
      cwd = folder.path,
      env = {
        LITELLM_LOCAL_MODEL_COST_MAP = "True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS = "True",
        LITELLM_LOCAL_AUTOROUTER_PRESETS = "True",
        LITELLM_LOCAL_BLOG_POSTS = "True",
        LITELLM_LOCAL_POLICY_TEMPLATES = "True",
      },
    })
    url = proxy:await "running on (http://127%.0%.0%.1:%d+)" .. "/v1"
  end)

  teardown(function()
    for _, endpoint in pairs(endpoints) do
      local _ <close> = endpoint
    end
    local _ <close> = folder
    local _ <close> = proxy
  end)

  for _, upstream in ipairs(UPSTREAMS) do
    for _, api in ipairs(APIS) do
      local name = ("%s-to-%s"):format(api, upstream.id:match "^[^/]+")

      it("bash solves a task on " .. name, function()
        local flags = { "--model=" .. name, "--base-url=" .. url, "--api=" .. api }
        local run <close> = runs.of(runs.chore(), flags, { env = { OPENAI_API_KEY = KEY } })
        assert.same({}, lineup.refusals(endpoints[name]))
        assert.equal(0, run.code, run.stderr)
        local result, requests = run:result(), endpoints[name]:requests()
        assert.same({ "pass", #SCRIPT, #SCRIPT }, { result.outcome, result.steps, #requests })
        assert.equal(api, run:json("run.json").model_facts[name].api)
        assert.same({ 300, 30 }, { result.tokens.input, result.tokens.output })
        support.assert_contains(sbx.json.encode(requests[#SCRIPT].body), "42\\n[exit status 0]")
      end)
    end
  end
end)
