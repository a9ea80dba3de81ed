-- Writes tasks in the public format.
local sbx = require "sbx"

local writer = {}

---@class patcheval.Draft
---@field record table the fields of its line, less those that name its files
---@field source sbx.Tree
---@field hidden string a patch
---@field reference string a patch

---@param markdown string with the title on its first line
---@return string? title
---@return string? body
function writer.split_issue(markdown)
  local first, rest = sbx.text.clean(markdown):match("^[%s#]*([^\n]*)%s*(.*)")
  return first:match("^.*%S"), rest:match("^.*%S")
end

---Adds a task to a dataset's files. They may be none yet, or only dataset.json and tasks.jsonl.
---@param files sbx.Tree
---@param release string the name for a new dataset
---@param draft patcheval.Draft
function writer.add(files, release, draft)
  local record = draft.record
  local function attach(path, bytes)
    path = path:format(record.id)
    files:write(path, bytes)
    return path, sbx.sha256(bytes)
  end
  record.source_archive, record.source_sha256 =
    attach("sources/%s.tar", sbx.archive.pack(draft.source))
  record.hidden_test_patch, record.hidden_test_sha256 =
    attach("hidden-tests/%s.patch", draft.hidden)
  record.reference_patch, record.reference_sha256 = attach("references/%s.patch", draft.reference)
  record.validated = true

  local saved = files:read("dataset.json")
  local header = saved and assert(sbx.json.decode(sbx.text.clean(saved)))
    or { schema_version = 1, release = release, task_count = 0 }
  header.task_count = header.task_count + 1
  files:write("dataset.json", sbx.json.encode(header, { pretty = true }) .. "\n")
  local lines = (files:read("tasks.jsonl") or ""):gsub("[^\n]$", "%0\n")
  files:write("tasks.jsonl", lines .. sbx.json.encode(record) .. "\n")
end

return writer
