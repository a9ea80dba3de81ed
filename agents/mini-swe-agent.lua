-- mini-swe-agent with its default prompts, through the gateway or with a login of its own.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/mini-swe-agent"
local PYTHON = FOLDER .. "/bin/python"
local DEFAULTS, OVERRIDES = FOLDER .. "/mini.yaml", "~/.sbx-mini.yaml"

-- LiteLLM's prefixes for Gemini and Ollama lead to APIs that the gateway does not serve.
local HAS_CHAT_PREFIX = { deepseek = true, mistral = true, openrouter = true }

-- Its class for Responses sends each output item back with a null for every field that the SDK has
-- and the reply lacked. OpenAI refuses some of those, such as async_, so this leaves them out.
local RESPONSES_START = "~/.sbx-mini.py"
local RESPONSES_SOURCE = [[
from minisweagent.models.litellm_response_model import LitellmResponseModel
from minisweagent.run.mini import app


class ResponseModel(LitellmResponseModel):
    def _prepare_messages_for_api(self, messages):
        items = super()._prepare_messages_for_api(messages)
        return [{name: item[name] for name in item if item[name] is not None} for item in items]


app()
]]

---JSON is YAML, once the characters that YAML would refuse or fold are escaped.
---@param value table
---@return string
local function yaml(value)
  local function escape(character)
    return ("\\U%08x"):format(utf8.codepoint(character))
  end
  return (sbx.json.encode(value):gsub("[\x7F\xC2-\xF4][\x80-\xBF]*", escape))
end

---LiteLLM chooses its API and its workarounds by the prefix of the model's name.
---@param turn sbx.Turn
---@return table
local function behind_gateway(turn)
  local arguments = {
    api_base = turn.gateway.url,
    api_key = turn.gateway.key,
    -- The gateway is silent while it waits out a rate limit, and notices a stall by itself.
    timeout = 24 * 3600,
  }
  local model, prefix = { model_kwargs = arguments }, "openai"
  if turn.api == "messages" then
    prefix = "anthropic" -- With this, it also asks for caching.
    arguments.api_base = turn.gateway.origin
    arguments.max_tokens = turn.max_tokens
  elseif turn.api == "responses" then
    model.model_class = "__main__.ResponseModel"
    arguments.store = false
    if not turn.model:find "gpt%-[34]" then -- These do not reason, and refuse the request.
      arguments.include = { "reasoning.encrypted_content" }
    end
  elseif HAS_CHAT_PREFIX[turn.provider] then
    prefix = turn.provider
  end
  model.model_name = prefix .. "/" .. turn.model
  return model
end

---@param turn sbx.Turn
---@return table
local function overrides(turn)
  local model = turn.gateway and behind_gateway(turn) or { model_name = turn.model }
  model.cost_tracking = "ignore_errors"
  return {
    -- It cannot resume, so a repair starts over from the task and the feedback.
    run = { task = turn.number == 1 and turn.prompt or turn.task_prompt .. "\n\n" .. turn.prompt },
    agent = { mode = "yolo", confirm_exit = false, cost_limit = 0 },
    model = model,
  }
end

return sbx.agent {
  name = "mini-swe-agent",
  version = "2.4.6",
  apis = { "chat", "responses", "messages" },
  needs_model = true,
  install = {
    dockerfile = "../dockerfiles/agent-mini-swe-agent.Dockerfile",
    context = {
      runtimes = "../agents/runtimes",
      ["requirements.txt"] = "../agents/mini-swe-agent/requirements.txt",
    },
    folder = FOLDER,
    check = { PYTHON, "-I", "-c", "import minisweagent as mini; print(mini.__version__)" },
  },

  -- With -I, no module of the workspace or of the image's PYTHONPATH can shadow one of its own.
  command = function(turn)
    local start = turn.api == "responses" and RESPONSES_START or "-m minisweagent"
    return ("exec %s -I %s -c %s -c %s"):format(PYTHON, start, DEFAULTS, OVERRIDES)
  end,
  files = function(turn)
    local files = { [OVERRIDES] = yaml(overrides(turn)) }
    if turn.api == "responses" then
      files[RESPONSES_START] = RESPONSES_SOURCE
    end
    return files
  end,
  env = {
    MSWEA_CONFIGURED = "true", -- Or else it asks for a model and a key.
    LITELLM_LOCAL_MODEL_COST_MAP = "True", -- Or else it tries to download one.
  },
}
