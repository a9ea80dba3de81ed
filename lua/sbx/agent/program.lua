-- The work of an agent that is a command-line program, run once for each turn.
local commands = require "sbx.sandbox.command"
local concurrent = require "sbx.util.concurrent"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local program = {}

local PROMPT_FILE = "~/.sbx-prompt.txt"
local WAIT_AT_ABORT = "trap 'exit 143' TERM; " -- a trap runs only once the program has ended
local LONGEST_ARGUMENT = (128 << 10) - 1 -- Linux's limit
local LINES_BETWEEN_PAUSES = 1000
local FOR_EVER = 1e8 -- the turn's clock ends the wait

---@param field any
---@param turn sbx.Turn
---@return any
local function resolved(field, turn)
  if type(field) == "function" then
    return field(turn)
  end
  return field
end

---Feedback may quote the model's own output, which must not turn its trial into an error.
---@param turn sbx.Turn
---@return string
local function as_argument(turn)
  if turn.number > 1 then
    return text.clip(text.valid((turn.prompt:gsub("\0", "\u{FFFD}"))), LONGEST_ARGUMENT - 100)
  elseif #turn.prompt > LONGEST_ARGUMENT or turn.prompt:find "\0" then
    errors.misuse 'the prompt is over 128 KiB or holds a NUL; give the agent prompt = "file"'
  end
  return turn.prompt
end

---@param agent sbx.AgentDeclaration
---@param turn sbx.Turn
---@return string[]
local function argv_of(agent, turn)
  local command = resolved(agent.command, turn)
  local argv = commands.request(command, nil, "the agent's command").argv
  local by_stdin = (agent.prompt or "stdin") == "stdin"
  if type(command) == "string" then
    argv = {
      "sh",
      "-c",
      WAIT_AT_ABORT .. command:gsub("%s+$", "") .. (by_stdin and "" or ' "$1"'),
      "sh",
    }
  end
  if by_stdin then
    return argv
  end
  argv[#argv + 1] = agent.prompt == "file" and turn:path(PROMPT_FILE) or as_argument(turn)
  return argv
end

---An earlier turn may have left something in a file's way, which is then the model's doing.
---@param agent sbx.AgentDeclaration
---@param turn sbx.Turn
local function write_files(agent, turn)
  local files =
    validate.value(resolved(agent.files, turn) or {}, validate.table, "the agent's files")
  local function write(path, content)
    local written, message, code = turn:write(path, content)
    errors.must(written, message, code, turn.number > 1 and "model" or "infrastructure")
  end
  for _, path in ipairs(text.sorted_keys(files)) do
    write(path, files[path])
  end
  if agent.prompt == "file" then
    write(PROMPT_FILE, turn.prompt)
  end
end

---@param process sbx.Process
---@param agent sbx.AgentDeclaration
---@param turn sbx.Turn
local function follow_output(process, agent, turn)
  local next_line = process:lines { timeout = FOR_EVER }
  for count = 1, math.huge do
    local line, problem = errors.returning(errors.of_content, next_line)
    if not line and not problem then
      return
    end
    turn:log(line or ("[%s]"):format(problem))
    if line and agent.on_line then
      agent.on_line(line, turn)
    end
    if count % LINES_BETWEEN_PAUSES == 0 then
      concurrent.sleep(0)
    end
  end
end

---@param agent sbx.AgentDeclaration
---@return fun(turn: sbx.Turn): string?
function program.worker(agent)
  return function(turn)
    write_files(agent, turn)
    local process = turn:spawn(argv_of(agent, turn), {
      env = resolved(agent.env, turn),
      stdin = (agent.prompt or "stdin") == "stdin" and turn.prompt or nil,
    })
    process:close_stdin()
    follow_output(process, agent, turn)
    return not assert(process:wait()).ok and "agent_failed" or nil
  end
end

---@param turn sbx.Turn
function program.abort(turn)
  for _, process in ipairs(turn.processes) do
    process:kill "TERM"
  end
end

return program
