-- Anthropic's Claude Code, through the gateway's Messages route or with a login of its own.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/claude-code"
local CLAUDE = FOLDER .. "/claude"
local PROMPT = "~/.sbx-claude-prompt.txt"

-- Not ~/.claude, which may be the user's own. It finds the skills of any folder that is added.
local EXTRAS = "~/.sbx-claude"
local COPY_SKILLS = 'mkdir -p "$1/.claude/skills" && cp -RL "$2/." "$1/.claude/skills"'

local FLAGS = {
  "--print",
  "--verbose",
  "--output-format=stream-json",
  "--dangerously-skip-permissions",
  "--disallowed-tools=WebFetch,WebSearch,Monitor,ScheduleWakeup",
  "--strict-mcp-config", -- The workspace's MCP servers would need a network.
}

local ALWAYS = {
  IS_SANDBOX = "1", -- Or else it refuses to skip permissions as root.
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
  CLAUDE_CODE_DISABLE_AUTO_MEMORY = "1", -- In a mounted home, one trial would teach the next.
  -- When the model is done, it would wait for these until the clock ran out, as it would for the
  -- tools Monitor and ScheduleWakeup.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS = "1",
  CLAUDE_CODE_DISABLE_CRON = "1",
}

local DAY = tostring(24 * 3600 * 1000)

local BEHIND_GATEWAY = {
  -- A line at the top of the system prompt that differs for each task, and so defeats a cache.
  CLAUDE_CODE_ATTRIBUTION_HEADER = "0",
  -- The gateway serves one model, and runs no tool at the provider.
  CLAUDE_CODE_DISABLE_ADVISOR_TOOL = "1",
  CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP = "1",
  CLAUDE_CODE_NO_MODEL_FALLBACK = "1",
  -- The gateway is silent while it waits out a rate limit, and notices a stall by itself.
  API_FORCE_IDLE_TIMEOUT = "0",
  API_TIMEOUT_MS = DAY,
  CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS = DAY,
  CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS = DAY,
  CLAUDE_ENABLE_BYTE_WATCHDOG = "0",
  CLAUDE_ENABLE_STREAM_WATCHDOG = "0",
}

-- Subagents and summaries would otherwise ask for other models.
local MODEL_VARIABLES = {
  "ANTHROPIC_DEFAULT_FABLE_MODEL",
  "ANTHROPIC_DEFAULT_HAIKU_MODEL",
  "ANTHROPIC_DEFAULT_OPUS_MODEL",
  "ANTHROPIC_DEFAULT_SONNET_MODEL",
  "CLAUDE_CODE_SUBAGENT_MODEL",
}

-- Its own limit on a reply of a model that it does not know, in tokens.
local REPLY = 32000
-- Its first request takes up to 23,000 tokens, and it compacts 13,000 and a reply short of the end.
local LEAST_WINDOW = 64000

---@param setting sbx.AgentSetting
local function check_window(setting)
  local window = setting.context_window
  if not window and setting.has_gateway and setting.provider ~= "anthropic" then
    local warning = "The context window of %s is unknown, so Claude Code may compact too late; "
      .. "--context-window sets it."
    sbx.log(warning, setting.model)
  elseif window and window < LEAST_WINDOW then
    local problem = "Claude Code needs a context window of %d tokens or more, and that of %s is "
      .. "%d: give the server a larger one, or correct it with --context-window"
    sbx.usage_error(problem, LEAST_WINDOW, setting.model, window)
  end
end

---It compacts when no room is left for a whole reply, so a reply must leave most of the window.
---@param turn sbx.Turn
---@return integer?
local function reply_limit(turn)
  local quarter = turn.context_window and turn.context_window // 4
  if quarter and quarter < (turn.max_tokens or REPLY) then
    return quarter
  end
  return turn.max_tokens
end

---@param turn sbx.Turn
---@return table<string, string>
local function environment(turn)
  local env, reply = {}, reply_limit(turn)
  for _, group in ipairs { ALWAYS, turn.gateway and BEHIND_GATEWAY } do
    for name, value in pairs(group) do
      env[name] = value
    end
  end
  if turn.gateway then
    for _, name in ipairs(MODEL_VARIABLES) do
      env[name] = turn.model
    end
    if turn.provider ~= "anthropic" then
      env.CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS = "1"
    end
  end
  if turn.context_window then
    -- The first is for a model that it does not know, and the second for one that it does.
    env.CLAUDE_CODE_MAX_CONTEXT_TOKENS = tostring(turn.context_window)
    env.CLAUDE_CODE_AUTO_COMPACT_WINDOW = tostring(turn.context_window)
  end
  if reply then
    env.CLAUDE_CODE_MAX_OUTPUT_TOKENS = tostring(reply)
  end
  return env
end

---@param turn sbx.Turn
---@return string
local function mcp_config(turn)
  local servers = {}
  for _, server in ipairs(turn.mcp_servers) do
    local command = server.command
    servers[server.name] = {
      type = server.transport,
      command = command and command[1],
      args = command and sbx.json.array { table.unpack(command, 2) },
      url = server.url,
      headers = server.headers,
    }
  end
  return sbx.json.encode { mcpServers = servers }
end

return sbx.agent {
  name = "claude-code",
  version = "2.1.358",
  apis = { "messages" },
  supports = { "skills", "mcp_stdio", "mcp_http", "mcp_sse" },
  needs_model = true,
  install = {
    dockerfile = "../dockerfiles/agent-claude-code.Dockerfile",
    context = {
      runtimes = "../agents/runtimes",
      ["package.json"] = "../agents/claude-code/package.json",
      ["package-lock.json"] = "../agents/claude-code/package-lock.json",
    },
    folder = FOLDER,
    check = { CLAUDE, "--version" },
  },

  prepare = check_window,
  env = environment,

  -- It would take a leading slash for one of its commands.
  files = function(turn)
    return { [PROMPT] = (turn.prompt:gsub("^/", " /")) }
  end,

  command = function(turn)
    -- It waits only three seconds for a pipe, which a busy host may miss. A file is always ready.
    local command =
      { "sh", "-c", 'exec "$@" < "$0"', turn:path(PROMPT), CLAUDE, table.unpack(FLAGS) }
    if turn.model then
      table.insert(command, "--model=" .. turn.model)
    end
    if turn.mcp_servers[1] then
      table.insert(command, "--mcp-config=" .. mcp_config(turn))
    end
    if turn.skills then
      turn:spawn({ "sh", "-c", COPY_SKILLS, "sh", turn:path(EXTRAS), turn.skills }):wait()
      table.insert(command, "--add-dir=" .. turn:path(EXTRAS))
    end
    -- A repair resumes the session by its id: in a mounted home, the last may be another trial's.
    if turn.state.session then
      table.insert(command, "--resume=" .. turn.state.session)
    else
      turn.state.session = sbx.uuid()
      table.insert(command, "--session-id=" .. turn.state.session)
    end
    return command
  end,
}
