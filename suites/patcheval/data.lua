-- Where the tasks come from: the sample, a folder, or the Hugging Face hub.
local dataset = require "patcheval.dataset"
local sample = require "patcheval.sample"

local data = {}

---@param source? string what --data says
---@return patcheval.Task[]
---@return sbx.DataFacts
function data.load(source)
  if not source then
    return dataset.load(dataset.in_tree("the sample", sample.pack()))
  elseif source:find("^hf:") then
    return dataset.load(dataset.on_hub(source))
  end
  return dataset.load(dataset.in_folder(source))
end

return data
