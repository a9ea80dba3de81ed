-- Keeps each turn's script, blocks and pictures in the trial's folder.
local render = require "mc-arena.render"

local keep = {}

---@param build arena.Shape
---@return string
local function json_of(build)
  local lines = {}
  for x, y, z, name in build:each() do
    lines[#lines + 1] = ('{"x":%d,"y":%d,"z":%d,"block":"minecraft:%s"}'):format(x, y, z, name)
  end
  return "[\n" .. table.concat(lines, ",\n") .. "\n]\n"
end

---@param trial sbx.Trial
---@param build? arena.Shape
---@return string? skip_reason
local function keep_build(trial, build)
  if not build or build.count == 0 then
    return "no_blocks"
  end
  trial:save(("blocks-%d.json"):format(trial.turn), json_of(build))
  local drawn, pictures = pcall(render.pictures, build)
  if not drawn then
    trial:log("The pictures could not be drawn: " .. tostring(pictures))
    return "render_error"
  end
  for view, png in pairs(pictures) do
    trial:save(("%s-%d.png"):format(view, trial.turn), png)
  end
end

---The files are numbered as the submissions are.
---@param trial sbx.Trial
---@param source? string
---@param build? arena.Shape
---@param details table gains `render_status`, and any `skip_reason`
function keep.files(trial, source, build, details)
  if source then
    trial:save(("build-%d.py"):format(trial.turn), source)
  end
  details.skip_reason = keep_build(trial, build)
  details.render_status = details.skip_reason and "skipped" or "rendered"
end

return keep
