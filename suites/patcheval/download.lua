-- One file from the hub or the web.
local sbx = require "sbx"

local download = {}

---A failure is returned, because a usage error within one trial would stop the whole run.
---@param spec string
---@param options sbx.SourceOptions
---@return string? bytes
---@return string? problem
function download.read(spec, options)
  local ok, fetched = pcall(sbx.data.source, spec, options)
  if ok then
    return sbx.fs.read(fetched.path)
  end
  local failure = fetched --[[@as sbx.Error]]
  if failure.code ~= "usage" then
    error(failure, 0)
  end
  return nil, failure.message
end

return download
