-- outputs/ in a run folder: the files that a suite makes from all of a run's results.
local RunReader = require "sbx.results.reader"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local trees = require "sbx.host.tree"

local outputs = {}

---@param suite sbx.Suite
---@param path string the run folder's, which the caller holds
function outputs.save(suite, path)
  if not suite.outputs then
    return
  end
  local run, results = RunReader.open(path), {}
  run:each_result(function(result, stands)
    if stands then
      table.insert(results, result)
    end
  end)
  local tree = suite.outputs(results, function(result, name)
    local file = run:locate(("%s/%s"):format(result.folder, name))
    return file and fs.read(file)
  end)
  if not trees.is(tree) then
    errors.misuse "the suite's outputs must return a tree, as sbx.tree makes"
  end
  fs.remove(path .. "/outputs")
  tree:save(path .. "/outputs")
end

return outputs
