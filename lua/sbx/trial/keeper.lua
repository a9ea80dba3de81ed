-- Keeps a trial's snapshots for `shell` and `regrade`, as --keep-failed and --keep-all ask.
local KeptStates = require "sbx.sandbox.kept"
local concurrent = require "sbx.util.concurrent"
local errors = require "sbx.util.errors"
local log = require "sbx.util.log"
local snapshots = require "sbx.sandbox.snapshot"
local text = require "sbx.util.text"

---@class sbx.Keeper
---@field options sbx.SandboxOptions those of the agent's sandbox that a person would need
---@field private states? sbx.KeptStates
---@field private keeps_all? boolean
---@field private files sbx.GuardedFiles
---@field private ids string[]
local Keeper = {}
Keeper.__index = Keeper

---@param files sbx.GuardedFiles
---@param states? sbx.KeptStates without which it keeps nothing
---@param keeps_all? boolean
---@return sbx.Keeper
function Keeper.new(files, states, keeps_all)
  local fields = { files = files, states = states, keeps_all = keeps_all, ids = {}, options = {} }
  return setmetatable(fields, Keeper)
end

---A state that cannot be kept costs a warning, and changes no score.
---@private
---@param name string
---@param snapshot_of fun(): sbx.Snapshot
---@return string? id
function Keeper:try(name, snapshot_of)
  local kept, id = xpcall(function()
    local key = self.files.folder .. "/" .. name
    return self.states:add(key, snapshot_of(), self.files.hide(self.options))
  end, errors.traced)
  if kept then
    table.insert(self.ids, id)
    return id
  end
  local failure = id --[[@as sbx.Error]]
  if failure.code ~= "cancelled" then
    local why = text.line(self.files.hide(failure.message), 400)
    log.line("Warning: the state of %s is not kept: %s", self.files.folder, why)
  end
end

---@param name string of the trial's file that is to point to it
---@param snapshot sbx.Snapshot
function Keeper:keep_submission(name, snapshot)
  local id = self.states and self:try(name, function()
    return snapshot
  end)
  if id then
    self.files.write(name, id .. "\n")
  end
end

---Called as the agent's sandbox is closed. A snapshot that it has submitted is that state already.
---@param box sbx.Sandbox
---@param turns { score?: number }[]
function Keeper:keep_workspace(box, turns)
  local may_fail = not turns[1]
  for _, turn in ipairs(turns) do
    may_fail = may_fail or turn.score ~= 1
  end
  if not self.states or self.ids[1] or not (may_fail or self.keeps_all) then
    return
  end
  local snapshot
  local _ <close> = concurrent.defer(function()
    if snapshot then
      snapshots.release(snapshot)
    end
  end)
  self:try("workspace", function()
    snapshot = box:snapshot()
    return snapshot
  end)
end

---Drops what the outcome does not call for.
---@param outcome string
---@return string? id of the last state
function Keeper:settle(outcome)
  if outcome == "skipped" or outcome == "pass" and not self.keeps_all then
    for _, id in ipairs(self.ids) do
      KeptStates.remove(id)
    end
    return nil
  end
  return self.ids[#self.ids]
end

return Keeper
