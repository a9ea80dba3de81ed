-- The built-in agent: the model runs shell commands until it answers without one.
local json = require "sbx.json"
local shell = require "sbx.agents.shell"
local text = require "sbx.text"

local SYSTEM_PROMPT = [[
You are a software engineer working alone in a Linux sandbox. Nobody can answer questions.
%s
Each command starts in a new shell in the project's folder, with no terminal and no input, and is
stopped after %g seconds. Files and background processes last from one command to the next. Of long
output you see the start and the end.
When the task is done, say so in a reply that has no command in it.]]

local CUT_SHORT = "Your reply was cut off at its length limit. Go on, in smaller steps."
local HOW_TO_CALL = 'Send {"command": "..."}.'
local SHELL_LANGUAGES = { bash = true, sh = true, shell = true }

---A way for the model to ask for commands.
---@class sbx.ToolMode
---@field instructions string
---@field tools? table[]
---@field act fun(reply: sbx.Reply, talk: sbx.Conversation, run: function): boolean if it asked

---@param call sbx.ToolCall
---@return string? command
---@return string? complaint
local function command_of(call)
  local command = json.get("string", call.parsed, "command")
  if call.name ~= "bash" then
    local name = text.line(call.name, 80)
    return nil, ("There is no tool called '%s'. The only one is 'bash'."):format(name)
  elseif call.problem then
    return nil, ("The arguments are %s. %s"):format(call.problem, HOW_TO_CALL)
  elseif not command then
    return nil, "The string 'command' is missing. " .. HOW_TO_CALL
  end
  return command
end

---@type table<string, sbx.ToolMode>
local MODES = {}

MODES.native = {
  instructions = "Use the bash tool to look at files, change them and run them.",
  tools = {
    {
      type = "function",
      ["function"] = {
        name = "bash",
        description = "Runs a shell command, and returns its output and exit status.",
        parameters = {
          type = "object",
          properties = { command = { type = "string", description = "The command to run." } },
          required = { "command" },
        },
      },
    },
  },
  act = function(reply, talk, run)
    for _, call in ipairs(reply.tool_calls) do
      local command, complaint = command_of(call)
      talk:answer(call, command and run(command) or complaint --[[@as string]])
    end
    return #reply.tool_calls > 0
  end,
}

---The shell blocks of a reply, outside its thinking, and whether the last is left open.
---@param content string
---@return string[], boolean
local function fenced_commands(content)
  content = text.clean(content):gsub("^%s*<think>.-</think>", "")
  local commands, block = {}, nil
  for line in content:gmatch("[^\n]*") do
    -- On a long line, the pattern would take time in the square of its length.
    local ticks, language = (#line < 1000 and line or ""):match("^%s*(```+)%s*(%S*)%s*$")
    if not block then
      block = ticks and { ticks = ticks, is_shell = SHELL_LANGUAGES[language:lower()], lines = {} }
    elseif ticks and #ticks >= #block.ticks and language == "" then
      if block.is_shell then
        table.insert(commands, table.concat(block.lines, "\n"))
      end
      block = nil
    else
      table.insert(block.lines, line)
    end
  end
  return commands, block ~= nil and block.is_shell == true
end

MODES.fenced = {
  instructions = "To run a command, put it in one block that starts with ```bash and ends with ```,"
    .. "\nthen stop and wait for its output. If the command itself holds ```, fence it with ````.",
  act = function(reply, talk, run)
    local commands, unclosed = fenced_commands(reply.content)
    if unclosed then
      talk:say("user", "Nothing was run: the block has no closing ```. Send it again, whole.")
    elseif #commands > 1 then
      talk:say("user", run(commands[1]) .. "\nOnly the first block was run. Send one at a time.")
    elseif #commands == 1 then
      talk:say("user", run(commands[1]))
    end
    return unclosed or #commands > 0
  end,
}

---@type sbx.Agent
return {
  name = "bash",
  uses_model = true,

  work = function(turn, box)
    local talk, settings = assert(turn.trial.conversation), turn.trial.config.agent
    local mode = MODES[settings.tool_mode]
    local function run(command)
      local timeout = math.min(settings.command_timeout, turn:remaining())
      return timeout > 0 and shell.run(box, command, timeout) or "Not run: the time is up."
    end

    if turn.trial.meter.steps == 0 then
      talk:say("system", SYSTEM_PROMPT:format(mode.instructions, settings.command_timeout))
    end
    talk:say("user", turn.prompt)
    while not turn.stopped do
      local reply, cut_off = talk:listen(mode.tools)
      if not reply then
        return cut_off
      elseif not mode.act(reply, talk, run) then
        if reply.finish_reason ~= "length" then
          return nil
        end
        talk:say("user", CUT_SHORT)
      end
    end
  end,

  reply = function(turn)
    local reply, cut_off = turn:ask(turn.prompt)
    return reply or "", cut_off
  end,
}
