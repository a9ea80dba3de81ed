-- OpenCode, through any of the gateway's routes or with a login of its own.
local sbx = require "sbx"

local FOLDER = "/opt/sbx-agent/opencode"
local OPENCODE = FOLDER .. "/bin/opencode"

-- OpenCode looks for ripgrep in its cache before it downloads one. It also believes $PWD, which
-- the shell corrects.
local START = ([[
cache=${XDG_CACHE_HOME:-$HOME/.cache}/opencode/bin
mkdir -p "$cache" && ln -sf %s/ripgrep/bin/rg "$cache/rg"
exec "$@"]]):format(FOLDER)

-- Its bundled client of each API.
local CLIENTS = {
  chat = "@ai-sdk/openai-compatible",
  responses = "@ai-sdk/openai",
  messages = "@ai-sdk/anthropic",
}

-- Under these names it brings its own client, catalogue and workarounds, by the API that they use.
local OWN_PROVIDERS = {
  chat = { deepseek = "deepseek", mistral = "mistral", openrouter = "openrouter" },
  responses = { azure = "openai", openai = "openai" },
  messages = { anthropic = "anthropic" },
}

-- Its own limit on a reply, in tokens.
local REPLY = 32000
-- OpenAI lists no limits, and on chat OpenCode's catalogue of its models is out of reach.
local GPT_4O_REPLY = 16384
-- Its first request takes some 7,000 tokens, and it compacts at three quarters of a small window.
local LEAST_WINDOW = 16000

---It compacts when no room is left for a whole reply, so a reply must leave most of the window.
---@param turn sbx.Turn
---@return integer
local function reply_limit(turn)
  local limit = turn.max_tokens or REPLY
  if not turn.max_tokens and turn.api == "chat" and OWN_PROVIDERS.responses[turn.provider] then
    limit = GPT_4O_REPLY
  end
  if turn.context_window then
    return math.min(limit, turn.context_window // 4)
  end
  return limit
end

---@param config table
---@param turn sbx.Turn
local function point_at_gateway(config, turn)
  local own = OWN_PROVIDERS[turn.api][turn.provider]
  local name = own or "sbx"
  local model = { status = "active" } -- It would hide one that its catalogue calls deprecated.
  if turn.context_window then
    local window, reply = turn.context_window, reply_limit(turn)
    model.limit = { context = window, input = window - reply, output = reply }
  end
  -- It drops reasoning that is not encrypted, and asks for that only of the models that it knows.
  if turn.api == "responses" and not turn.model:find "gpt%-[34]" then
    model.options = { include = { "reasoning.encrypted_content" } }
  end
  config.provider = {
    [name] = {
      npm = not own and CLIENTS[turn.api] or nil,
      models = { [turn.model] = model },
      options = {
        baseURL = turn.gateway.url,
        apiKey = turn.gateway.key,
        -- The gateway is silent while it waits out a rate limit, and notices a stall by itself.
        timeout = false,
        headerTimeout = false,
        chunkTimeout = false,
      },
    },
  }
  config.enabled_providers = { name }
  config.model = name .. "/" .. turn.model
  config.small_model = config.model
end

---Overrides of opencode.json. They go in a variable, since that file may be the user's own.
---@param turn sbx.Turn
---@return table
local function settings(turn)
  local config = {
    model = turn.model,
    permission = { webfetch = "deny", websearch = "deny" },
    snapshot = false, -- These copies of the workspace, for undoing, would count against its disk.
  }
  if turn.gateway then
    point_at_gateway(config, turn)
  end
  config.skills = turn.skills and { paths = { turn.skills } }
  for _, server in ipairs(turn.mcp_servers) do
    config.mcp = config.mcp or {}
    config.mcp[server.name] = {
      type = server.command and "local" or "remote",
      command = server.command,
      url = server.url,
      headers = server.headers,
    }
  end
  return config
end

---@param turn sbx.Turn
---@return table<string, string>
local function environment(turn)
  return {
    OPENCODE_CONFIG_CONTENT = sbx.json.encode(settings(turn)),
    OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX = tostring(reply_limit(turn)),
    OPENCODE_DISABLE_AUTOUPDATE = "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD = "1",
    OPENCODE_DISABLE_MODELS_FETCH = "1",
    OPENCODE_PURE = turn.gateway and "1", -- No plugins, which come from npm.
  }
end

---@param turn sbx.Turn
---@return string[]
local function command(turn)
  local argv = { "sh", "-c", START, "sh", OPENCODE, "run", "--format=json", "--auto" }
  -- A repair resumes the session by its id: in a mounted home, the last may be another trial's.
  if turn.state.session then
    table.insert(argv, "--session=" .. turn.state.session)
  else
    table.insert(argv, "--title=sbx-lua") -- Or else it spends a step on asking for one.
  end
  return argv
end

---Logs its events until it exits.
---@param process sbx.Process
---@param turn sbx.Turn
---@return boolean finished whether the last event was the end of a step
local function follow(process, turn)
  local last
  repeat
    -- A silence or an oversized line gives a code, and is passed over.
    local line, _, code = process:read_line()
    if line then
      turn:log(line)
      local kind, session = line:match '^{"type":"([%w_]+)","timestamp":%d+,"sessionID":"([%w_]+)"'
      last = kind or last
      turn.state.session = turn.state.session or session
    end
  until not line and not code
  return last == "step_finish"
end

---@param setting sbx.AgentSetting
local function check_window(setting)
  local window = setting.context_window
  if window and window < LEAST_WINDOW then
    local problem = "OpenCode needs a context window of %d tokens or more, and that of %s is %d: "
      .. "give the server a larger one, or correct it with --context-window"
    sbx.usage_error(problem, LEAST_WINDOW, setting.model, window)
  end
end

return sbx.agent {
  name = "opencode",
  version = "1.19.5",
  apis = { "chat", "responses", "messages" },
  supports = { "skills", "mcp_stdio", "mcp_http", "mcp_sse" },
  needs_model = true,
  install = {
    dockerfile = "../dockerfiles/agent-opencode.Dockerfile",
    context = {
      runtimes = "../agents/runtimes",
      ["package.json"] = "../agents/opencode/package.json",
      ["package-lock.json"] = "../agents/opencode/package-lock.json",
      ["ripgrep-x86_64.lock"] = "../agents/opencode/ripgrep-x86_64.lock",
    },
    folder = FOLDER,
    check = { OPENCODE, "--version" },
  },

  prepare = check_window,

  work = function(turn)
    local options = { env = environment(turn), stdin = turn.prompt }
    local process = turn:spawn(command(turn), options)
    turn.state.process = process
    process:close_stdin()
    local finished = follow(process, turn)
    -- It exits with 1 after any error, even a full context that it compacted and went on from.
    local result = assert(process:wait())
    if not result.ok and not (finished and result.code == 1) then
      return "agent_failed"
    end
  end,

  abort = function(turn)
    if turn.state.process then
      turn.state.process:kill "TERM"
    end
  end,
}
