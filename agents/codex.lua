-- OpenAI's Codex, through the gateway's Responses route or with a login of its own.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/codex"
local CODEX = FOLDER .. "/bin/codex"

---Overrides of config.toml. They go in flags, since that file may be the user's own.
---@param turn sbx.Turn
---@return string[]
local function settings(turn)
  local list = {
    'sandbox_mode="danger-full-access"', -- It is in a sandbox already, and cannot make another.
    'approval_policy="never"',
    'web_search="disabled"',
    "allow_login_shell=false", -- A login shell would lose the image's PATH.
    "analytics.enabled=false", -- With no network, these two add five seconds to a turn.
    "features.plugins=false",
  }
  local function set(key, value)
    table.insert(list, key .. "=" .. sbx.json.encode(value))
  end
  if turn.model then
    set("model", turn.model)
  end
  if turn.context_window then
    set("model_context_window", turn.context_window)
  end
  if turn.gateway then
    set("model_provider", "sbx")
    set("model_providers.sbx.name", "sbx-lua")
    set("model_providers.sbx.base_url", turn.gateway.url)
    set("model_providers.sbx.env_key", "OPENAI_API_KEY")
    -- The gateway notices a stall by itself.
    set("model_providers.sbx.stream_idle_timeout_ms", 24 * 3600 * 1000)
  end
  return list
end

return sbx.agent {
  name = "codex",
  version = "0.177.3",
  apis = { "responses" },
  needs_model = true,
  install = {
    dockerfile = "../dockerfiles/agent-codex.Dockerfile",
    context = {
      runtimes = "../agents/runtimes",
      ["package.json"] = "../agents/codex/package.json",
      ["package-lock.json"] = "../agents/codex/package-lock.json",
    },
    folder = FOLDER,
    check = { CODEX, "--version" },
  },

  command = function(turn)
    local command = { CODEX, "exec", "--json", "--skip-git-repo-check" }
    for _, setting in ipairs(settings(turn)) do
      table.insert(command, "--config=" .. setting)
    end
    if turn.state.thread then
      table.move({ "resume", turn.state.thread, "-" }, 1, 3, #command + 1, command)
    end
    return command
  end,

  -- A repair resumes the thread by its id: in a mounted home, the last may be another trial's.
  on_line = function(line, turn)
    turn.state.thread = turn.state.thread
      or line:match '^{"type":"thread.started","thread_id":"([%x-]+)"'
  end,
}
