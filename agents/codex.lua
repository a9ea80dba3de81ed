-- OpenAI's Codex, through the gateway's Responses route or with a login of its own.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/codex"
local CODEX = FOLDER .. "/bin/codex"
local COPY_SKILLS = 'mkdir -p ~/.agents/skills && cp -RL "$1/." ~/.agents/skills'

---@param value string|table
---@return string
local function toml(value)
  if type(value) == "string" or value[1] then
    return sbx.json.encode(value)
  end
  local fields = {}
  for key, member in pairs(value) do
    table.insert(fields, ("%s=%s"):format(toml(key), toml(member)))
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

---@param turn sbx.Turn
---@return string
local function mcp_servers(turn)
  local servers = {}
  for _, server in ipairs(turn.mcp_servers) do
    local command = server.command or {}
    servers[server.name] = {
      command = command[1],
      args = command[2] and { table.unpack(command, 2) },
      url = server.url,
      http_headers = server.headers,
    }
  end
  return toml(servers)
end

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
  if turn.mcp_servers[1] then
    table.insert(list, "mcp_servers=" .. mcp_servers(turn))
  end
  return list
end

return sbx.agent {
  name = "codex",
  version = "0.177.3",
  apis = { "responses" },
  supports = { "skills", "mcp_stdio", "mcp_http" },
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
    if turn.skills then
      turn:spawn({ "sh", "-c", COPY_SKILLS, "sh", turn.skills }):wait()
    end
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
