-- Reads a dataset in the public format, and checks all of it before any task runs.
local download = require "patcheval.download"
local patches = require "patcheval.patch"
local records = require "patcheval.record"
local sbx = require "sbx"

local dataset = {}

---Where a dataset's files are.
---@class patcheval.Store
---@field name string
---@field read fun(path: string, sha256?: string): string?, string?
---@field commit? string

---@class patcheval.Task: patcheval.Record, sbx.Task
---@field line string of tasks.jsonl
---@field archive string the source
---@field hidden string the hidden tests, as a patch
---@field hidden_paths string[] the files that it touches
---@field reference? string the reference fix, as a patch

local DEFAULT_TIMEOUT = 300

---@param folder string
---@return patcheval.Store
function dataset.in_folder(folder)
  if sbx.fs.kind(folder) ~= "folder" then
    sbx.usage_error("%s is not a folder; --data takes one, or hf:OWNER/NAME@REV", folder)
  end
  local root = assert(sbx.fs.real_path(folder))
  local function read(path)
    local plain = root
    for name in path:gmatch("[^/]+") do
      plain = name == "." and plain or plain .. "/" .. name
    end
    if (sbx.fs.real_path(plain) or plain) ~= plain then
      return nil, path .. " is reached through a link, which a dataset may not hold"
    end
    return sbx.fs.read(plain)
  end
  return { name = (folder:gsub("/+$", "")), read = read }
end

---Only the files that the tasks name are fetched, each once for all the commits that have it.
---@param spec string hf:OWNER/NAME@REV
---@return patcheval.Store
function dataset.on_hub(spec)
  local name = spec:match "^([^@]*)@%S+$"
    or sbx.usage_error("--data %s: write hf:OWNER/NAME@REV, with a tag, a branch or a commit", spec)
  local commit = sbx.data.source(spec, { file = "dataset.json" }).revision
  local function read(path, sha256)
    return download.read(name .. "@" .. commit, { file = path, sha256 = sha256 })
  end
  return { name = spec, commit = commit, read = read }
end

---@param name string
---@param tree sbx.Tree
---@return patcheval.Store
function dataset.in_tree(name, tree)
  local function read(path)
    return tree:read(path), path .. " is missing"
  end
  return { name = name, read = read }
end

---@param archive string
---@return string? problem
local function check_source(archive)
  local tree, problem = sbx.archive.unpack(archive)
  if not tree then
    return problem
  end
  for _, path in ipairs(tree:paths()) do
    if tree.entries[path].kind == "link" then
      return path .. " is a link, and an archive may hold only files and folders"
    end
  end
  return #tree:paths() == 0 and "the archive holds no files" or nil
end

---@param store patcheval.Store
---@param line string
---@param refuse fun(format: string, ...)
---@return patcheval.Task
local function load_task(store, line, refuse)
  local record, problem = records.parse(line)
  local task = (record or refuse("%s", problem)) --[[@as patcheval.Task]]

  local function read(field, checksum_field)
    local path, expected = task[field], task[checksum_field]
    local bytes, message = store.read(path, expected)
    local found = sbx.sha256(bytes or refuse("%s: %s", field, message))
    if found ~= expected then
      refuse("%s: is %s, but %s has the checksum %s", checksum_field, expected, path, found)
    end
    return bytes
  end
  local function read_patch(field, checksum_field)
    local patch = read(field, checksum_field)
    local paths, message = patches.paths(patch)
    if not paths or #paths == 0 then
      refuse("%s: %s is not a git patch (%s)", field, task[field], message or "it is empty")
    end
    return patch, paths
  end

  task.line, task.archive = line, read("source_archive", "source_sha256")
  problem = check_source(task.archive)
  if problem then
    refuse("source_archive: %s: %s", task.source_archive, problem)
  end
  task.hidden, task.hidden_paths = read_patch("hidden_test_patch", "hidden_test_sha256")
  task.reference = task.reference_patch and read_patch("reference_patch", "reference_sha256")
  task.issue_title = task.issue_title:match("^%s*(.*%S)")
  task.issue_body = task.issue_body:match("^%s*(.*%S)")
  task.timeout_s = task.timeout_s or DEFAULT_TIMEOUT
  return task
end

---@param store patcheval.Store
---@param name string
---@return string
local function read_text(store, name)
  local bytes, message = store.read(name)
  return sbx.text.clean(bytes or sbx.usage_error("%s/%s: %s", store.name, name, message))
end

---@param store patcheval.Store
---@return table header
---@return fun(field: string, value: integer, expected: string) insist stops at any other value
local function load_header(store)
  local text = read_text(store, "dataset.json")
  local header, problem = sbx.json.decode(text)
  if not records.is_object(header) then
    sbx.usage_error("%s/dataset.json: %s", store.name, problem or "must hold a JSON object")
  end
  return header,
    function(field, value, expected)
      if header[field] ~= value then
        local _, breaks = text:sub(1, text:find('"' .. field .. '"') or 0):gsub("\n", "")
        local complaint = records.complaint(field, expected, header[field])
        sbx.usage_error("%s/dataset.json:%d: %s", store.name, breaks + 1, complaint)
      end
    end
end

---@param store patcheval.Store
---@return patcheval.Task[]
---@return sbx.DataFacts
function dataset.load(store)
  local header, insist = load_header(store)
  insist("schema_version", 1, "1")
  local tasks, lines, line_of, number = {}, {}, {}, 0
  local function refuse(format, ...)
    sbx.usage_error("%s/tasks.jsonl:%d: %s", store.name, number, format:format(...))
  end
  for line in read_text(store, "tasks.jsonl"):gmatch("[^\n]*") do
    number = number + 1
    if line:find("%S") then
      local task = load_task(store, line, refuse)
      if line_of[task.id] then
        refuse("id: line %d has '%s' too", line_of[task.id], task.id)
      end
      line_of[task.id] = number
      table.insert(tasks, task)
      table.insert(lines, line)
    end
  end
  insist("task_count", #tasks, ("%d, the number of tasks in tasks.jsonl"):format(#tasks))

  -- The lines hold the checksum of every other file.
  local hash, release = sbx.sha256(table.concat(lines, "\n")), header.release
  release = type(release) == "string" and release ~= "" and release or "unknown"
  return tasks, { release = release, commit = store.commit, hash = hash }
end

---A dataset of only these tasks.
---@param tasks patcheval.Task[]
---@return sbx.Tree
function dataset.excerpt(tasks)
  local files, lines = sbx.tree(), {}
  local function attach(path, bytes)
    files:write(("/" .. path):gsub("/%.%f[/]", ""):gsub("/+", "/"):sub(2), bytes)
  end
  for position, task in ipairs(tasks) do
    lines[position] = task.line .. "\n"
    attach(task.source_archive, task.archive)
    attach(task.hidden_test_patch, task.hidden)
    if task.reference then
      attach(task.reference_patch, task.reference)
    end
  end
  files:write("tasks.jsonl", table.concat(lines))
  return files:write("dataset.json", sbx.json.encode { schema_version = 1, task_count = #tasks })
end

return dataset
