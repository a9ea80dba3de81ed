-- Turns a bug-fix commit into a patcheval task, proves the task, and adds it to a dataset.
-- Usage: sbx-lua patcheval/make-task --help
local sbx = require "sbx"

package.path = sbx.fs.beside "../?.lua;" .. package.path
local dataset = require "patcheval.dataset"
local drafts = require "patcheval.maker.draft"
local flags = require "patcheval.maker.flags"
local proof = require "patcheval.maker.proof"
local writer = require "patcheval.writer"

local given = flags.parse(arg)
if not given then
  return print(flags.HELP)
end
sbx.configure { base_images = given.base_images }

---The dataset's two index files, or none if it is new.
---@param id string which must be free
---@return sbx.Tree
local function read_index(id)
  if not sbx.fs.kind(given.out) then
    return sbx.tree()
  end
  local names, problem = sbx.fs.list(given.out)
  if #(names or sbx.usage_error("--out: %s", problem)) == 0 then
    return sbx.tree()
  end
  for _, task in ipairs((dataset.load(dataset.in_folder(given.out)))) do
    if task.id == id then
      sbx.usage_error("%s already has a task '%s'; choose another with --id", given.out, id)
    end
  end
  return assert(sbx.fs.tree(given.out, { include = { "dataset.json", "tasks.jsonl" } }))
end

local draft = drafts.from_commit(given)
local id, release = draft.record.id, given.out:match("([^/]*)/*$")
read_index(id)

-- What is proved is what a run would read.
local alone = sbx.tree()
writer.add(alone, release, draft)
proof.check(dataset.load(dataset.in_tree("the new task", alone))[1])

-- Read again, since the proof takes long enough for another task to have been added.
local files = read_index(id)
writer.add(files, release, draft)
files:save(given.out)
print(("Added %s to %s"):format(id, given.out))
