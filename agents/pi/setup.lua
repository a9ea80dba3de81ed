-- What Pi starts with: its flags, its settings, the gateway's model and the user's extensions.
local model = require "pi.model"
local sbx = require "sbx"

local setup = {}

-- Not ~/.pi, which may be the user's own.
local HOME = "~/.sbx-pi"

local FLAGS = {
  "--mode",
  "rpc",
  "--offline",
  "--no-session",
  -- Nothing that it finds in the workspace or at home may change the prompt.
  "--no-approve",
  "--no-context-files",
  "--no-extensions",
  "--no-prompt-templates",
  "--no-skills",
}

-- How much of the conversation Pi keeps by default when it compacts, in tokens.
local KEPT = 20000
-- Pi holds 4096 tokens of any window back, and its first request takes 1500 more.
local LEAST_WINDOW = 8192

---@param setting sbx.AgentSetting
function setup.check_window(setting)
  local window = setting.context_window
  if not window and setting.has_gateway then
    local warning = "The context window of %s is unknown, so Pi assumes %d tokens%s; "
      .. "--context-window sets it."
    local unless = model.provider(setting) and " unless its catalogue has the model" or ""
    sbx.log(warning, setting.model, model.WINDOW, unless)
  elseif window and window < LEAST_WINDOW then
    local problem = "Pi needs a context window of %d tokens or more, and that of %s is %d: "
      .. "give the server a larger one, or correct it with --context-window"
    sbx.usage_error(problem, LEAST_WINDOW, setting.model, window)
  end
end

---@param turn sbx.Turn
---@param box sbx.Sandbox
local function point_at_gateway(turn, box)
  local name, entry = model.describe(turn, box)
  local window = entry.contextWindow
  local provider = { baseUrl = entry.baseUrl, apiKey = turn.gateway.key, models = { entry } }
  local settings = {
    defaultProvider = name,
    defaultModel = turn.model,
    -- The gateway is silent while it waits out a rate limit, and notices a stall by itself.
    httpIdleTimeoutMs = 0,
    -- With its defaults, Pi could never make room in a small window.
    compaction = {
      reserveTokens = math.min(model.REPLY, window // 2),
      keepRecentTokens = math.min(KEPT, window // 3),
    },
  }
  assert(turn:write(HOME .. "/models.json", sbx.json.encode { providers = { [name] = provider } }))
  assert(turn:write(HOME .. "/settings.json", sbx.json.encode(settings)))
end

---@param box sbx.Sandbox
---@param source string a file or a folder of the host's
---@param folder string in the sandbox
---@return string path of the copy
local function copy_extension(box, source, folder)
  local copy = folder .. "/" .. source:match "[^/]*$"
  assert(box:upload(source, copy))
  return copy
end

---Writes Pi's files into the sandbox.
---@param turn sbx.Turn
---@param box sbx.Sandbox
---@return string[] arguments
---@return table<string, string> env
function setup.prepare(turn, box)
  local home, arguments = turn:path(HOME), { table.unpack(FLAGS) }
  local function add(flag, value)
    table.move({ flag, value }, 1, 2, #arguments + 1, arguments)
  end

  for position, source in ipairs(turn.options.pi_extension or {}) do
    add("--extension", copy_extension(box, source, home .. "/extension-" .. position))
  end
  if turn.skills then
    add("--skill", turn.skills)
  end
  if turn.gateway then
    point_at_gateway(turn, box)
  elseif turn.model then
    add("--model", turn.model)
  end
  return arguments, { PI_CODING_AGENT_DIR = turn.gateway and home }
end

return setup
