-- A stand-in for the Hugging Face hub, and for any server of files.
local sbx = require "sbx"
local support = require "support"

local hub = {}

-- Starts hub_server.py on an empty folder, for a <close> variable.
function hub.serve()
  local folder = support.folder { log = "" }
  local program = support.ROOT .. "/tests/support/hub_server.py"
  local process = support.background({ support.PYTHON, program }, { cwd = folder.path })
  local server = { url = process:await "^http.*", path = folder.path }
  -- The requests since the last call.
  function server.requests()
    local log = assert(sbx.fs.read(folder.path .. "/log"))
    sbx.fs.write(folder.path .. "/log", "")
    return log
  end
  return setmetatable(server, {
    __close = function()
      local _ <close> = folder
      local _ <close> = process
    end,
  })
end

return hub
