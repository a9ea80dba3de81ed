-- What an agent's program prints, kept in the trial's folder with secrets hidden.
local text = require "sbx.util.text"

---@class sbx.Transcript
---@field private context sbx.AgentContext
---@field private file? file*
---@field private size integer
---@field private step? table in the trajectory, which holds the turn's output
---@field private lines string[] of that step
---@field private room integer left in it
---@field private changed? boolean
local Transcript = {}
Transcript.__index = Transcript

local MAX_LOG = 64 << 20
local MAX_STEP = 1 << 20

---@param context sbx.AgentContext
---@return sbx.Transcript
function Transcript.new(context)
  return setmetatable({ context = context, size = 0, room = 0 }, Transcript)
end

---@param output string
---@return string
function Transcript:shown(output)
  local context = self.context
  return text.printable(context.files.hide(context.trajectory.hide(output)))
end

---With no gateway to see the conversation, the output is all that a trajectory can hold.
function Transcript:begin_step()
  self.step, self.lines, self.room = nil, {}, MAX_STEP
end

---@param line string
function Transcript:add(line)
  if self.size > MAX_LOG then
    return
  end
  line = self:shown(line) .. "\n"
  self.size = self.size + #line
  if not self.file then
    self.context.files.append("agent.log", "")
    self.file = assert(io.open(self.context.files.path .. "/agent.log", "a"))
  end
  assert(self.file:write(self.size > MAX_LOG and "[the rest is left out]\n" or line))
  assert(self.file:flush())
  if self.room > 0 then
    table.insert(self.lines, text.clip(line, self.room))
    self.room, self.changed = self.room - #line, true
  end
end

---Brings the trajectory's file up to date.
function Transcript:save()
  local trajectory = self.context.trajectory
  if self.changed then
    self.step, self.changed = self.step or trajectory:add_message("agent", ""), false
    trajectory:revise(self.step, table.concat(self.lines))
  end
  trajectory:save()
end

---@param stderr string
function Transcript:add_stderr(stderr)
  if stderr ~= "" then
    self.context.files.append("agent.stderr", self:shown(stderr))
  end
end

function Transcript:close()
  local _ <close> = self.file
  self.file = nil
  self:save()
end

return Transcript
