-- A grader that starts while the agent works, on an engine whose sandboxes are slow to start.
--
-- Only `grade` knows which grader it wants, so this guesses from the run's last one. The guess is
-- handed out only if it is exactly what `grade` asks for, and has had nothing run in it.
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local sandbox = require "sbx.sandbox"

---@class sbx.EarlyGrader
---@field private options sbx.SandboxOptions complete
---@field private background sbx.core.Background
---@field private started sbx.core.Condition
---@field private is_starting boolean
---@field private box? sbx.Sandbox
---@field private was_taken? boolean
---@field private habit sbx.GraderHabit
local EarlyGrader = {}
EarlyGrader.__index = EarlyGrader

---What a run's suite asked for last time.
---@class sbx.GraderHabit
---@field options? sbx.SandboxOptions
---@field copies_workspace? boolean
---@field misses integer guesses in a row that went unused

---With any other option, something would run or be served before its time.
local IDLE_OPTIONS = {
  capabilities = true,
  cwd = true,
  env = true,
  image = true,
  labels = true,
  limits = true,
  read_only = true,
  tmpfs = true,
  user = true,
}

local MOST_MISSES = 3

---@type table<sbx.TrialSetup, sbx.GraderHabit>
local habits = setmetatable({}, { __mode = "k" })

---Objects, such as images, are taken whole.
---@param value any
---@return boolean
local function is_plain_table(value)
  return type(value) == "table" and getmetatable(value) == nil
end

---@generic T
---@param value T
---@return T
local function copy_of(value)
  if not is_plain_table(value) then
    return value
  end
  local copy = {}
  for key, member in pairs(value) do
    copy[key] = copy_of(member)
  end
  return copy
end

---@param a any
---@param b any
---@return boolean
local function are_same(a, b)
  if not is_plain_table(a) or not is_plain_table(b) then
    return rawequal(a, b) and math.type(a) == math.type(b)
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  for key, member in pairs(a) do
    if not are_same(member, b[key]) then
      return false
    end
  end
  return true
end

---@param options sbx.SandboxOptions
---@return boolean
local function is_idle(options)
  for name, value in pairs(options) do
    if value and not IDLE_OPTIONS[name] then
      return false
    end
  end
  return true
end

---Notes the first grader that a suite opened after an agent's turn.
---@param setup sbx.TrialSetup
---@param grader sbx.SandboxOptions as the suite gave them
---@param workspace sbx.SandboxOptions likewise
function EarlyGrader.learn(setup, grader, workspace)
  local habit = habits[setup] or { misses = 0 }
  habits[setup] = habit
  habit.copies_workspace = are_same(grader, workspace)
  -- An image that the suite names may be of that task alone.
  habit.options = not grader.image and is_idle(grader) and copy_of(grader) or nil
end

---Options for the next grader, whose image the workspace has needed already.
---@param setup sbx.TrialSetup
---@param workspace sbx.SandboxOptions as the suite gave them
---@return sbx.SandboxOptions?
function EarlyGrader.guess(setup, workspace)
  local habit = habits[setup]
  if not habit or habit.misses >= MOST_MISSES or engine.session().facts.name ~= "docker" then
    return nil
  elseif habit.copies_workspace then
    return is_idle(workspace) and workspace or nil
  end
  return not workspace.image and habit.options or nil
end

---@package
function EarlyGrader:open()
  local opened, box = pcall(sandbox.open_watched, self.options, { on_leftover = log.line })
  if opened then
    sandbox.hand_over(box)
    self.box = box
  end
  self.is_starting = false
  self.started:signal()
end

---Returns at once. A failure is left for the usual start to meet and report.
---@param setup sbx.TrialSetup
---@param options sbx.SandboxOptions complete
---@return sbx.EarlyGrader
function EarlyGrader.start(setup, options)
  local self = setmetatable({
    options = copy_of(options),
    habit = habits[setup],
    background = errors.must(core.background()),
    started = core.condition(),
    is_starting = true,
  }, EarlyGrader)
  errors.must(self.background:start(function()
    self:open()
  end))
  return self
end

---The sandbox, if it has those options and still answers. Otherwise it is removed. Either
---way, this closes the early grader.
---@param options sbx.SandboxOptions complete
---@return sbx.Sandbox?
function EarlyGrader:take(options)
  local _ <close> = self
  if not are_same(options, self.options) then
    return nil
  end
  while self.is_starting do
    errors.must(self.started:wait())
  end
  self.was_taken = self.box and pcall(self.box.resume, self.box)
  return self.was_taken and self.box or nil
end

function EarlyGrader:__close()
  self.background:stop()
  if self.was_taken then
    self.habit.misses = 0
    return
  end
  self.habit.misses = self.habit.misses + 1
  if self.box then
    self.box:close()
  end
end

return EarlyGrader
