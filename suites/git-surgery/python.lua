-- What Python code should do, as examples: written into test files, or tried in a sandbox.
local sbx = require "sbx"

local python = {}

---@alias surgery.Examples table<string, integer> values by an expression that starts with a module

local PROBE = assert(sbx.fs.read(sbx.fs.beside "probe.py"))
local MAX_PATH = 255

---@param examples surgery.Examples
---@return string[]
local function expressions_of(examples)
  local expressions = {}
  for expression in pairs(examples) do
    table.insert(expressions, expression)
  end
  table.sort(expressions)
  return expressions
end

---@param module string
---@param examples surgery.Examples
---@return string source of a unittest module
function python.test_file(module, examples)
  local lines =
    { ("import unittest\n\nimport %s\n\n\nclass Test(unittest.TestCase):"):format(module) }
  for position, expression in ipairs(expressions_of(examples)) do
    local test = "    def test_%d(self):\n        self.assertEqual(%s, %d)\n"
    table.insert(lines, test:format(position, expression, examples[expression]))
  end
  return table.concat(lines, "\n")
end

---Git stores paths of any length and depth, but a sandbox does not.
---@param files surgery.Files
---@return boolean
local function can_check_out(files)
  for path in pairs(files) do
    if #path > MAX_PATH then
      return false
    end
  end
  return true
end

---Whether submitted code gives these answers. Whatever else it does makes that false.
---@param box sbx.Sandbox one that holds nothing to tamper with
---@param files surgery.Files
---@param examples surgery.Examples
---@param timeout number
---@return boolean
function python.behaves(box, files, examples, timeout)
  local folder = "/tmp/" .. sbx.uuid()
  local report, expressions = folder .. ".json", expressions_of(examples)
  if not can_check_out(files) or not box:upload(sbx.tree(files), folder) then
    return false
  end
  local command = { "python3", "-I", "-S", "-B", "-", report, table.unpack(expressions) }
  local result = box:exec(command, { stdin = PROBE, cwd = folder, timeout = timeout })
  box:kill_all()
  local answers = result.ok and sbx.json.decode(box:read(report, { max_bytes = "1m" }) or "")
  for expression, value in pairs(examples) do
    if type(answers) ~= "table" or answers[expression] ~= tostring(value) then
      return false
    end
  end
  return true
end

---Whether right code would be found to behave. If not, every submission would fail.
---@param box sbx.Sandbox
---@return boolean
function python.works(box)
  return python.behaves(box, { ["right.py"] = "ONE = 1\n" }, { ["right.ONE"] = 1 }, 60)
end

return python
