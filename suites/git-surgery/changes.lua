-- What a submission changed, for a person to read: its refs, and the commits that came and went.
local evidence = require "git-surgery.evidence"
local sbx = require "sbx"

local changes = {}

local LONGEST_LOG = 500000
local ID_SHOWN = 10

---@alias surgery.Refs table<string, string> ids by name

---@param git_folder sbx.Tree
---@return surgery.Refs
local function refs_in(git_folder)
  local refs = {}
  for id, name in ("\n" .. git_folder:read "packed-refs"):gmatch "\n(%x+) (%S+)" do
    refs[name] = id
  end
  for _, path in ipairs(git_folder:paths()) do
    if path:find "^refs/" then
      refs[path] = git_folder:read(path):match "^%x+"
    end
  end
  return refs
end

---@param before surgery.Refs
---@param after surgery.Refs
---@return string
local function moves(before, after)
  local lines = {}
  for name, id in pairs(after) do
    if before[name] ~= id then
      local was = before[name] and "was " .. before[name]:sub(1, ID_SHOWN) or "new"
      table.insert(lines, ("%s is at %s (%s)\n"):format(name, id:sub(1, ID_SHOWN), was))
    end
  end
  for name, id in pairs(before) do
    if not after[name] then
      table.insert(lines, ("%s is gone (was %s)\n"):format(name, id:sub(1, ID_SHOWN)))
    end
  end
  table.sort(lines)
  return table.concat(lines)
end

---The commits that some refs reach and others do not. If git fails, so that no score can hang on
---this, its complaint stands in their place.
---@param repository surgery.Repository
---@param reaching surgery.Refs
---@param others surgery.Refs
---@param ... string how to show them
---@return string
local function log(repository, reaching, others, ...)
  local revisions = {}
  for prefix, refs in pairs { [""] = reaching, ["^"] = others } do
    for _, id in pairs(refs) do
      table.insert(revisions, prefix .. id .. "\n")
    end
  end
  table.sort(revisions)
  local result = repository:try(
    { "-c", "core.bigFileThreshold=1m", "log", "--stdin", "--reverse", "--topo-order", ... },
    table.concat(revisions)
  )
  local shown = sbx.text.clip(result.stdout .. result.stderr, LONGEST_LOG)
  return shown == "" and "None.\n" or shown
end

local ACCOUNT = [[
# %s

## Refs
%s
## Commits that no ref reaches any more
%s
## Commits that no ref reached before
%s]]

---Call it after grading, since it puts the original objects back into the repositories.
---@param scenario surgery.Scenario
---@param submission sbx.Tree
---@param repositories table<string, surgery.Repository>
---@return string
function changes.describe(scenario, submission, repositories)
  local accounts = {}
  for name, folder in pairs(evidence.git_folders(scenario.task)) do
    local repository, original = repositories[name], evidence.part(scenario.files, folder)
    local before, after = refs_in(original), refs_in(evidence.part(submission, folder))
    local account, moved = ("# %s\n\nNo ref changed.\n"):format(folder), moves(before, after)
    if moved ~= "" then
      local objects = original:filter(function(path)
        return path:find "^objects/"
      end)
      repository.site.box:upload(objects, repository.path)
      local lost = log(repository, before, after, "--oneline", "--abbrev=" .. ID_SHOWN)
      local gained = log(repository, after, before, "--decorate", "--cc")
      account = ACCOUNT:format(folder, sbx.text.valid(moved), lost, gained)
    end
    table.insert(accounts, account)
  end
  table.sort(accounts)
  return table.concat(accounts, "\n")
end

return changes
