-- A Lua file that is about to run only because run.json names it.
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local log = require "sbx.util.log"

local named_script = {}

---Says which file it is. No run puts one in its own folder, so one that lies there is refused.
---@param run sbx.RunReader
---@param role "suite"|"agent"
---@param script string
---@param how string how the user would name it
function named_script.admit(run, role, script, how)
  local path, inside = fs.real_path(script) or script, errors.must(fs.real_path(run.path)) .. "/"
  if path:sub(1, #inside) == inside then
    errors.usage("the %s %s is inside the run folder; if you trust it, name it %s", role, path, how)
  end
  log.line("Using the %s %s", role, path)
end

return named_script
