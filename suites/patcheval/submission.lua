-- From the files that an agent leaves to the patch that is graded.
local globs = require "patcheval.globs"
local patches = require "patcheval.patch"

local submission = {}

local MIB = 1 << 20
local MAX_PATCH, MAX_CHANGED = 5 * MIB, 64 * MIB
local MAX_LISTED = 50
local TOO_MUCH = ("the changed files come to over %d MiB"):format(MAX_CHANGED // MIB)

---@param source sbx.Tree
---@param is_kept fun(path: string): boolean
---@return table<string, true> folders that must stay, since files in them do
local function folders_to_keep(source, is_kept)
  local folders = {}
  for _, path in ipairs(source:paths()) do
    if is_kept(path) then
      for slash in path:gmatch("()/") do
        folders[path:sub(1, slash - 1)] = true
      end
    end
  end
  return folders
end

---@param task patcheval.Task
---@param source sbx.Tree
---@return fun(path: string): "dropped"|"ignored"|"taken" fate of a change to that path
local function judge_of_changes(task, source)
  local protected, ignored = globs.protected(task), globs.ignored(task)
  local folders = folders_to_keep(source, function(path)
    return globs.cover(protected, path) or globs.cover(ignored, path)
  end)
  return function(path)
    if folders[path] or globs.cover(protected, path) then
      return "dropped"
    end
    return globs.cover(ignored, path) and "ignored" or "taken"
  end
end

---Tells from the files' sizes alone that `make` would refuse them.
---@param task patcheval.Task
---@param source sbx.Tree
---@param start sbx.Tree
---@param sizes table<string, integer> as the agent left them
---@return string? problem
function submission.refuse_by_size(task, source, start, sizes)
  local resized, total = {}, 0
  for path, size in pairs(sizes) do
    if size ~= start:size(path) then
      resized[path], total = size, total + size
    end
  end
  if total <= MAX_CHANGED then
    return nil
  end
  local fate_of = judge_of_changes(task, source)
  for path, size in pairs(resized) do
    if fate_of(path) ~= "taken" then
      total = total - size
    end
  end
  return total > MAX_CHANGED and TOO_MUCH or nil
end

---@param task patcheval.Task
---@param source sbx.Tree as the graders get it
---@param start sbx.Tree as the agent got it, after the task's set-up
---@param finish sbx.Tree as the agent left it
---@return string? patch
---@return string remark what was left out of it, or why there is none
function submission.make(task, source, start, finish)
  local fate_of = judge_of_changes(task, source)
  local taken, dropped, size = {}, {}, 0
  for _, path in ipairs(patches.changed_paths(start, finish)) do
    local fate = fate_of(path)
    if fate == "dropped" and #dropped < MAX_LISTED then
      table.insert(dropped, path)
    elseif fate == "taken" then
      taken[#taken + 1], size = path, size + (finish:size(path) or 0)
    end
  end
  if size > MAX_CHANGED then
    return nil, TOO_MUCH
  end

  local patch, problem = patches.between(source, finish, taken)
  if not patch then
    return nil, problem --[[@as string]]
  elseif #patch > MAX_PATCH then
    return nil, ("the patch is over %d MiB"):format(MAX_PATCH // MIB)
  end
  return patch,
    "Protected files left out: " .. (dropped[1] and table.concat(dropped, ", ") or "none")
end

return submission
