-- A scratch folder in which a suite's author gives commands.
local sbx = require "sbx"
local support = require "support"

local Desk = {}
Desk.__index = Desk

-- For a <close> variable.
function Desk.new(files)
  local folder = support.folder(files)
  return setmetatable({ folder = folder, path = folder.path }, Desk)
end

-- Runs sbx-lua there. The options are those of sbx.host.exec.
function Desk:run(arguments, options)
  options = options or {}
  options.cwd = self.path
  local result = support.sbx_lua(arguments, options)
  result.output = result.stdout .. result.stderr
  return result
end

-- Likewise, and asserts the exit status.
function Desk:expect(code, arguments, options)
  local result = self:run(arguments, options)
  assert(result.code == code, ("it exited with %d:\n%s"):format(result.code, result.output))
  return result
end

function Desk:read(name)
  return assert(sbx.fs.read(self.path .. "/" .. name))
end

function Desk:write(name, content)
  sbx.fs.write(self.path .. "/" .. name, content)
end

function Desk:json(name)
  return assert(sbx.json.decode(self:read(name)))
end

function Desk:__close()
  local _ <close> = self.folder
end

return Desk
