-- Pi's RPC protocol: commands on stdin and events on stdout, one JSON object to a line.
local sbx = require "sbx"

-- Only events that repeat the history grow past this, and none of those is needed.
local MAX_EVENT = "4m"

-- What these say, a message_end says again.
local REPEATED = {
  agent_end = true,
  message_start = true,
  message_update = true,
  tool_execution_end = true,
  tool_execution_update = true,
  turn_end = true,
  turn_start = true,
}

local DIALOGS = { confirm = true, editor = true, input = true, select = true }

---@class pi.Session
---@field private process sbx.Process
---@field private listening? boolean whether Pi has answered a command yet
local Session = {}
Session.__index = Session

---@param process sbx.Process
---@return pi.Session
function Session.new(process)
  local session = setmetatable({ process = process }, Session)
  session:send { type = "get_state" } -- Pi sends no greeting, so this answer stands for one.
  return session
end

---@param command table
function Session:send(command)
  self.process:write(sbx.json.encode(command) .. "\n")
end

---Logs and yields the events that say something new, until Pi exits.
---@private
---@param turn sbx.Turn
---@return fun(): table?
function Session:events(turn)
  return function()
    repeat
      -- A silence or an oversized line gives a code, and is passed over.
      local line, _, code = self.process:read_line { max_line = MAX_EVENT }
      if line and not REPEATED[line:match '^{"type":"([%w_]+)"'] then
        turn:log(line)
        local event = sbx.json.decode(line)
        if type(event) == "table" then
          return event
        end
      end
    until not line and not code
  end
end

---@private
---@param dialog table
function Session:dismiss(dialog)
  if not self.listening and not dialog.timeout then
    local problem = "a Pi extension opens the dialog '%s' at the start, before Pi can be answered"
    sbx.usage_error(problem, dialog.title)
  end
  self:send { type = "extension_ui_response", id = dialog.id, cancelled = true }
end

---Gives Pi the turn's prompt, and waits until it has no retry or compaction left to do.
---@param turn sbx.Turn
---@return boolean finished false if Pi exited, refused the prompt or gave up on an error
function Session:prompt(turn)
  -- Pi would take a leading slash for one of its commands.
  self:send { type = "prompt", message = (turn.prompt:gsub("^/", " /")) }

  local stop_reason
  for event in self:events(turn) do
    if event.type == "agent_settled" then
      return stop_reason ~= "error"
    elseif event.type == "response" then
      self.listening = true
      if event.command == "prompt" and not event.success then
        return false
      end
    elseif event.type == "message_end" and type(event.message) == "table" then
      stop_reason = event.message.stopReason or stop_reason
    elseif event.type == "extension_ui_request" and DIALOGS[event.method] then
      self:dismiss(event)
    end
  end
  return false
end

return Session
