-- The default agent: the model runs shell commands until it answers without one.
-- To make one of your own, copy this file, change its name, and give it to --agent.
local sbx = require "sbx"

local SYSTEM_PROMPT = [[
You are a software engineer working alone in a Linux sandbox. Nobody can answer questions.
%s
Each command starts in a new shell in the project's folder, with no terminal and no input, and is
stopped after %g seconds. Files and background processes last from one command to the next. Of long
output you see the start and the end.
When the task is done, say so in a reply that has no command in it.]]

local CUT_SHORT = "Your reply was cut off at its length limit. Go on, in smaller steps."
local BAD_CALL = "Nothing was run: your tool call could not be read. Call the bash tool again, "
  .. "through the tool-calling interface and not in your text. If you are done, say only that."
local UNCLOSED = "Nothing was run: the block has no closing ```. Send it again, whole. "
  .. "If the command itself holds ```, fence it with ````."
local NO_ANSWER = "Your reply had no text. Go on with the task, or say that it is done."
local HOW_TO_CALL = 'Send {"command": "..."}.'

local MOST_SLIPS = 3 -- in a row
local OUTPUT_SHOWN = 16000
local MAX_COMMAND = 120000 -- Linux takes 128 KiB in one argument
local NO_BASH = "^cannot run bash: [^\n]*\n$"

---Runs a command, and returns what the model is told of it.
---@param turn sbx.Turn
---@param box sbx.Sandbox
---@param command string
---@return string
local function run(turn, box, command)
  local timeout = math.min(turn.command_timeout, turn:remaining())
  if timeout <= 0 then
    return "Not run: the time is up."
  elseif command:find("\0", 1, true) then
    return "Not run: a command cannot hold a NUL byte. Use printf '\\0' to produce one."
  elseif #command > MAX_COMMAND then
    return ("Not run: a command can have %d bytes. Write the file in parts."):format(MAX_COMMAND)
  end
  local options = {
    timeout = timeout,
    merge_stderr = true,
    max_output = OUTPUT_SHOWN,
    env = { PAGER = "cat", GIT_PAGER = "cat", TERM = "dumb" },
  }
  local result = box:exec({ "bash", "-c", "--", command }, options)
  if (result.code == 126 or result.code == 127) and result.stdout:find(NO_BASH) then
    result = box:exec({ "sh", "-c", "--", command }, options)
  end
  local output = sbx.text.clip(result.stdout, OUTPUT_SHOWN, result.stdout_bytes)
    .. sbx.text.valid(result.stderr)
  local ending = sbx.text.ending(result)
  if result.pids_exhausted then
    -- The model could not run the command that would clear the jam.
    box:kill_all()
    ending = ending .. ", so every process was killed"
  end
  return ("%s%s[%s]"):format(output, output:find("[^\n]", -1) and "\n" or "", ending)
end

---A way for the model to ask for commands.
---@class bash.Mode
---@field instructions string
---@field tools? sbx.Tool[]
---@field act fun(reply: sbx.ModelReply, talk: sbx.Conversation, run: function): boolean if it asked

---@type table<string, bash.Mode>
local MODES = {}

---@param call sbx.ModelCall
---@return string? complaint
local function fault_in(call)
  if call.name ~= "bash" then
    local name = sbx.text.clip(call.name, 80)
    return ("There is no tool called '%s'. The only one is 'bash'."):format(name)
  elseif call.problem then
    return ("The arguments are %s. %s"):format(call.problem, HOW_TO_CALL)
  elseif type(call.arguments.command) ~= "string" then
    return "The string 'command' is missing. " .. HOW_TO_CALL
  end
end

MODES.native = {
  instructions = "Use the bash tool to look at files, change them and run them.",
  tools = {
    {
      name = "bash",
      description = "Runs a shell command, and returns its output and exit status.",
      parameters = {
        type = "object",
        properties = { command = { type = "string", description = "The command to run." } },
        required = { "command" },
      },
    },
  },
  act = function(reply, talk, run_command)
    for _, call in ipairs(reply.calls) do
      talk:answer(call, fault_in(call) or run_command(call.arguments.command))
    end
    return #reply.calls > 0
  end,
}

local SHELL_LANGUAGES = { bash = true, sh = true, shell = true }

---The shell blocks of a reply, and whether one is left open.
---@param content string
---@return string[], boolean
local function fenced_commands(content)
  local commands, unclosed = {}, false
  for _, block in ipairs(sbx.reply.blocks(content)) do
    if SHELL_LANGUAGES[block.language] then
      table.insert(commands, (block.code:gsub("\n$", "")))
      unclosed = unclosed or not block.closed
    end
  end
  return commands, unclosed
end

MODES.fenced = {
  instructions = "To run a command, put it in one block that starts with ```bash and ends with ```,"
    .. "\nthen stop and wait for its output. If the command itself holds ```, fence it with ````.",
  act = function(reply, talk, run_command)
    local commands, unclosed = fenced_commands(reply.text)
    if unclosed then
      talk:say(UNCLOSED)
    elseif #commands > 1 then
      talk:say(run_command(commands[1]) .. "\nOnly the first block was run. Send one at a time.")
    elseif #commands == 1 then
      talk:say(run_command(commands[1]))
    end
    return unclosed or #commands > 0
  end,
}

---How a call looks that the server has left in the text, having no parser for it.
local CALL_MARKUP = { "<tool_call>", "<function=", "<invoke name=", "%[TOOL_CALLS%]" }
local CALL_JSON = { '"name"%s*:%s*"bash"', '{%s*"command"%s*:%s*"' }

---@param text string
---@param patterns string[]
---@return boolean
local function has_any(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then
      return true
    end
  end
  return false
end

---What is wrong with a reply that ran nothing. Nil if the model is simply done.
---@param reply sbx.ModelReply
---@param mode bash.Mode
---@return string? reason
---@return string advice
local function slip_in(reply, mode)
  local is_blank = not sbx.reply.without_thoughts(reply.text):find "%S"
  -- An answer, or the thinking before it, may well quote JSON. A call is the last thing said.
  local last_words = reply.text:find "%S" and reply.text or reply.reasoning
  local has_stray_call = has_any(reply.text .. reply.reasoning, CALL_MARKUP)
    or last_words:sub(-100):find "}[%s`%]]*$" and has_any(last_words, CALL_JSON)
  if reply.finish == "bad_call" or mode.tools and has_stray_call then
    return "bad_tool_call", mode.tools and BAD_CALL or mode.instructions
  end
  return is_blank and "empty_reply" or nil, NO_ANSWER
end

---One conversation lasts for the trial, however many assignments the suite gives.
---@param turn sbx.Turn
---@param usual_prompt? string
---@return sbx.Conversation
local function conversation(turn, usual_prompt)
  local path = turn.options.system_prompt
  local system = path and sbx.text.clean(assert(sbx.fs.read(path))):match "^.*%S" or usual_prompt
  turn.trial_state.talk = turn.trial_state.talk or turn:conversation { system = system }
  return turn.trial_state.talk
end

---@param turn sbx.Turn
---@param box sbx.Sandbox
---@return string? cut_off
local function work(turn, box)
  local mode, slips = MODES[turn.tool_mode], 0
  local talk = conversation(turn, SYSTEM_PROMPT:format(mode.instructions, turn.command_timeout))
  local function run_command(command)
    return run(turn, box, command)
  end

  talk:offer(mode.tools)
  talk:say(turn.prompt)
  while not turn.stopped do
    local reply, cut_off = talk:send()
    if not reply then
      return cut_off
    elseif mode.act(reply, talk, run_command) then
      slips = 0
    elseif reply.finish == "length" then
      talk:say(CUT_SHORT)
    else
      local slip, advice = slip_in(reply, mode)
      if not slip or slips == MOST_SLIPS then
        return slip
      end
      slips = slips + 1
      talk:say(advice)
    end
  end
end

---@param turn sbx.Turn
---@return string reply
---@return string? cut_off
local function answer(turn)
  local talk = conversation(turn)
  talk:offer(nil)
  local text, cut_off = talk:ask(turn.prompt)
  return text or "", cut_off
end

return sbx.agent {
  name = "bash",
  gateway = false,
  needs_model = true,
  options = {
    system_prompt = { help = "A file to use as the system prompt.", names_files = true },
  },

  prepare = function(setting)
    local path = setting.options.system_prompt
    local prompt = path and (sbx.fs.read(path) or "")
    if prompt and (not utf8.len(prompt) or not sbx.text.clean(prompt):find "%S") then
      sbx.usage_error("--system-prompt: %s must be a file of UTF-8 text, and not empty", path)
    end
  end,

  work = work,
  reply = answer,
}
