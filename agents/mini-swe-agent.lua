-- mini-swe-agent with its default prompts, through the gateway's chat completions.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/mini-swe-agent"
local PYTHON = FOLDER .. "/bin/python"
local DEFAULTS, OVERRIDES = FOLDER .. "/mini.yaml", "~/.sbx-mini.yaml"

---JSON is YAML, once the characters that YAML would refuse or fold are escaped.
---@param value table
---@return string
local function yaml(value)
  local function escape(character)
    return ("\\U%08x"):format(utf8.codepoint(character))
  end
  return (sbx.json.encode(value):gsub("[\x7F\xC2-\xF4][\x80-\xBF]*", escape))
end

---@param turn sbx.Turn
---@return table
local function overrides(turn)
  return {
    -- It cannot resume, so a repair starts over from the task and the feedback.
    run = { task = turn.number == 1 and turn.prompt or turn.task_prompt .. "\n\n" .. turn.prompt },
    agent = { mode = "yolo", confirm_exit = false, cost_limit = 0 },
    model = {
      model_name = turn.gateway and "openai/" .. turn.model or turn.model,
      cost_tracking = "ignore_errors",
      -- The gateway is silent while it waits out a rate limit, and notices a stall by itself.
      model_kwargs = turn.gateway and { timeout = 24 * 3600 },
    },
  }
end

return sbx.agent {
  name = "mini-swe-agent",
  version = "2.4.6",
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
  command = ("exec %s -I -m minisweagent -c %s -c %s"):format(PYTHON, DEFAULTS, OVERRIDES),
  files = function(turn)
    return { [OVERRIDES] = yaml(overrides(turn)) }
  end,
  env = {
    MSWEA_CONFIGURED = "true", -- Or else it asks for a model and a key.
    LITELLM_LOCAL_MODEL_COST_MAP = "True", -- Or else it tries to download one.
  },
}
