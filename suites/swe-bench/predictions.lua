-- The official predictions file: ours to write, and other people's to read.
local sbx = require "sbx"

local predictions = {}

---A turn's patch, in its trial's folder.
predictions.PATCH_FILE = "submission-%d.patch"

---@param path string
---@param take fun(record: any, place: string)
local function each_record(path, take)
  if path:find "%.json$" or path:find "%.json%.gz$" then
    local whole, problem = sbx.data.read(path)
    if whole == nil then
      sbx.usage_error("%s", problem)
    elseif type(whole) == "table" and whole[1] == nil then
      -- The keys of an object by id count for nothing, as in the official harness.
      for key, record in pairs(whole.instance_id and { prediction = whole } or whole) do
        take(record, ("%s: '%s'"):format(path, key))
      end
      return
    end
  end
  for record, line in sbx.data.records(path) do
    take(record, ("%s:%d"):format(path, line))
  end
end

---Gives each task its prediction, if the file has one.
---@param tasks swe.Task[]
---@param path string
function predictions.attach(tasks, path)
  local by_id, count = {}, 0
  for _, task in ipairs(tasks) do
    by_id[task.id] = task
  end
  each_record(path, function(record, place)
    if type(record) ~= "table" or type(record.instance_id) ~= "string" then
      sbx.usage_error("%s: a prediction must be an object with an instance_id", place)
    end
    local id, patch = record.instance_id, record.model_patch
    if not by_id[id] then
      sbx.usage_error("%s: --data has no instance '%s'", place, id)
    elseif by_id[id].prediction then
      sbx.usage_error("%s: this is a second prediction for '%s'", place, id)
    elseif type(patch) ~= "string" and patch ~= sbx.json.null then
      sbx.usage_error("%s: model_patch must be text or null", place)
    end
    count = count + 1
    by_id[id].prediction = patch == sbx.json.null and "" or patch
  end)
  if count == 0 then
    sbx.usage_error("%s has no predictions", path)
  elseif count < #tasks then
    sbx.log("%s has predictions for %d of %d instances. The others score 0.", path, count, #tasks)
  end
end

---@param result sbx.TrialResult
---@param read fun(result: sbx.TrialResult, name: string): string?
---@return string?
local function last_patch(result, read)
  local patch
  for turn = 1, math.maxinteger do
    local later = read(result, predictions.PATCH_FILE:format(turn))
    if not later then
      return patch
    end
    patch = later
  end
end

---The official harness takes one prediction per instance, so each model and attempt gets a file.
---@param results sbx.TrialResult[]
---@param read fun(result: sbx.TrialResult, name: string): string?
---@return sbx.Tree
function predictions.files(results, read)
  local lines_of, names = {}, {}
  table.sort(results, function(a, b)
    return a.task < b.task
  end)
  for _, result in ipairs(results) do
    local patch = last_patch(result, read)
    if patch then
      local name = ("predictions-%s-%s.jsonl"):format(result.folder:match "([^/]+)/([^/]+)$")
      if not lines_of[name] then
        lines_of[name] = {}
        table.insert(names, name)
      end
      local line = sbx.json.encode {
        instance_id = result.task,
        model_name_or_path = result.model ~= sbx.json.null and result.model or result.agent,
        model_patch = patch,
      }
      table.insert(lines_of[name], line .. "\n")
    end
  end
  local files = sbx.tree()
  for _, name in ipairs(names) do
    files:write(#names == 1 and "predictions.jsonl" or name, table.concat(lines_of[name]))
  end
  return files
end

return predictions
