-- What an agent is handed for one assignment: the first turn, and then each repair.
local Conversation = require "sbx.model.conversation"
local Gateway = require "sbx.model.gateway"
local Transcript = require "sbx.agent.transcript"
local access = require "sbx.agent.access"
local commands = require "sbx.sandbox.command"
local core = require "sbx.core"
local discovery = require "sbx.model.discovery"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

---What an agent's turns are made from. Nothing in it leads to the task's table or to the suite.
---@class sbx.AgentContext
---@field settings sbx.AgentSettings
---@field task string its id
---@field attempt integer
---@field model? string
---@field clock sbx.Clock
---@field trajectory sbx.Trajectory
---@field files sbx.GuardedFiles
---@field meter? sbx.Meter
---@field state table for the agent's own use
---@field talk? sbx.Conversation that of turn:ask

---The fields from `context` on are the runtime's own, and may change.
---@class sbx.Turn: sbx.AgentSetting
---@field number integer
---@field prompt string the task, or the feedback on the last turn
---@field task_prompt string
---@field skills? string a folder in the sandbox, of NAME/SKILL.md
---@field mcp_servers sbx.McpServer[]
---@field task string
---@field attempt integer
---@field state table for the agent's own use, through an assignment and its repairs
---@field trial_state table likewise, through all the assignments of a trial
---@field gateway? sbx.GatewayAddress
---@field max_tokens? integer
---@field tool_mode "native"|"fenced"
---@field command_timeout number
---@field stopped? string the reason, once the work has been cut off
---@field context sbx.AgentContext
---@field box? sbx.Sandbox
---@field spares_daemons? boolean the sandbox is graded live, so what the agent started must last
---@field served? sbx.Gateway
---@field transcript sbx.Transcript
---@field processes sbx.Process[]
---@field cancelled? boolean
---@field changed sbx.core.Condition signalled when it is stopped
---@field private forwarded table<string, string>
---@field private home? string
local Turn = { __name = "sbx.Turn" }
Turn.__index = Turn

local MAX_STDERR = 1 << 20

---@param context sbx.AgentContext
---@param assignment sbx.Assignment
---@param box? sbx.Sandbox
---@return sbx.Turn
function Turn.new(context, assignment, box)
  if assignment.fresh then
    context.state, context.talk = {}, nil
  end
  local settings, model = context.settings, context.meter and context.meter.model
  local facts = model and discovery.facts(model) or {} ---@type sbx.ModelFacts
  return setmetatable({
    prompt = assignment.prompt,
    task_prompt = assignment.prompt,
    skills = assignment.skills,
    mcp_servers = assignment.mcp_servers or {},
    task = context.task,
    attempt = context.attempt,
    options = settings.options or {},
    state = {},
    trial_state = context.state,
    tool_mode = settings.tool_mode,
    command_timeout = settings.command_timeout,
    model = model and model.id or context.model,
    api = facts.api,
    provider = facts.provider,
    context_window = facts.context_window,
    max_tokens = model and (math.tointeger(model.sampling.max_tokens) or model.max_output),
    server = facts.server,
    context = context,
    box = box,
    transcript = Transcript.new(context),
    processes = {},
    changed = core.condition(),
    forwarded = access.forwarded(settings.access),
  }, Turn)
end

function Turn:open_gateway()
  local context = self.context
  self.served = Gateway.open(assert(self.box), {
    meter = context.meter,
    trajectory = context.trajectory,
    stop = function(reason)
      self:stop(reason)
    end,
    log = function(line)
      context.files.append("gateway.log", text.printable(line) .. "\n")
    end,
  })
  self.gateway = self.served.address
end

---@private
---@param call string
---@return sbx.Sandbox
function Turn:workspace(call)
  return self.box or errors.misuse("%s needs a workspace, and this suite asks for a reply", call)
end

---Whoever signals or closes this process from now on, an agent's own `abort` included, leaves the
---services that it started alone.
---@param process sbx.Process
local function spare_daemons(process)
  local kill = process.kill
  function process.kill(_, signal, options)
    kill(process, signal, options or { daemons = false })
  end
end

---Starts the agent's program, which is ended with the trial.
---@param command string|string[]
---@param options? sbx.ExecOptions
---@return sbx.Process
function Turn:spawn(command, options, ...)
  validate.no_more("turn:spawn", ...)
  commands.request(command, options, "turn:spawn")
  local gateway, complete = self.gateway, { max_output = MAX_STDERR }
  local env = {
    SBX_MODEL = self.model,
    SBX_API = self.api,
    OPENAI_BASE_URL = gateway and gateway.url,
    OPENAI_API_BASE = gateway and gateway.url,
    OPENAI_API_KEY = gateway and gateway.key,
    ANTHROPIC_BASE_URL = gateway and gateway.origin,
    ANTHROPIC_API_KEY = gateway and gateway.key,
  }
  for name, value in pairs(options or {}) do
    complete[name] = value
  end
  for _, more in ipairs { complete.env or {}, self.forwarded } do
    for name, value in pairs(more) do
      env[name] = value
    end
  end
  complete.env = env
  local process = self:workspace("turn:spawn"):spawn(command, complete)
  if self.spares_daemons then
    spare_daemons(process)
  end
  table.insert(self.processes, process)
  return process
end

---The path, with the sandbox's home in place of a leading "~".
---@param path string
---@return string
function Turn:path(path)
  if not validate.value(path, validate.name, "a path in the sandbox"):find("^~/") then
    return path
  end
  self.home = self.home or self:workspace("turn:path"):exec('printf %s "$HOME"').stdout
  return self.home .. path:sub(2)
end

---@param path string
---@param content string
---@return true?, string? message, string? code
function Turn:write(path, content, ...)
  validate.no_more("turn:write", ...)
  return self:workspace("turn:write"):write(self:path(path), content)
end

---Adds to agent.log.
---@param line string
function Turn:log(line)
  self.transcript:add(tostring(line))
end

---Begins a conversation with the model, which the host holds.
---@param options? sbx.ConversationOptions
---@return sbx.Conversation
function Turn:conversation(options, ...)
  validate.no_more("turn:conversation", ...)
  local meter = self.context.meter
    or errors.usage(
      "the %s agent needs a model: give --model and --base-url",
      self.context.settings.name
    )
  return Conversation.new(meter, options, "turn:conversation")
end

---Asks the model, in one conversation that lasts for the trial.
---@param prompt string
---@return string? reply
---@return string? cut_off why there is none, or why it is cut short
function Turn:ask(prompt, ...)
  validate.no_more("turn:ask", ...)
  validate.value(prompt, validate.string, "turn:ask: the prompt")
  self.context.talk = self.context.talk or self:conversation()
  return self.context.talk:ask(prompt)
end

---@return number seconds
function Turn:remaining()
  return self.context.clock:remaining()
end

---Cuts the work off. It is graded, with this reason.
---@param reason string
function Turn:stop(reason)
  self.stopped = self.stopped or validate.value(reason, validate.name, "turn:stop: the reason")
  self.changed:signal()
end

---Ends this trial as an error.
function Turn:cancel()
  self.cancelled = true
  self:stop "cancelled"
end

---Stops the agent's programs where they are, until the sandbox is resumed.
function Turn:suspend_processes()
  for _, process in ipairs(self.processes) do
    process:kill "STOP"
  end
end

---Kills the agent's programs, and saves their stderr.
---@return string ending of the last, in words
function Turn:end_processes()
  local ending, processes = "it started no program", self.processes
  self.processes = {}
  for _, process in ipairs(processes) do
    process:close()
    local result = process.result
    if result then
      local stderr = text.clip(result.stderr, MAX_STDERR, result.stderr_bytes)
      self.transcript:add_stderr(stderr)
      local last = self.transcript:shown(stderr):sub(-2000)
      ending = ("%s\n%s"):format(commands.describe_ending(result), text.valid(last))
    end
  end
  return ending
end

function Turn:__close()
  self:end_processes()
  self.transcript:close()
end

return Turn
