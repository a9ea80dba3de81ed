-- sbx.main: the sbx-lua command inside a program that lives on, and so wants its state back.
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local suites = require "sbx.suite"
local validate = require "sbx.util.validate"

local embedding = {}

local is_running = false

---The next suite may have modules of the same names beside it.
---@return fun() forget those that have been loaded since, but for our own
local function note_modules()
  local known = {}
  for name in pairs(package.loaded) do
    known[name] = true
  end
  return function()
    for name in pairs(package.loaded) do
      if not known[name] and not tostring(name):find "^sbx%." then
        package.loaded[name] = nil
      end
    end
  end
end

---@return table loan for a <close> variable, which puts back what the command changes
local function borrow_state()
  local path, script_arguments, declared_by = package.path, rawget(_G, "arg"), suites.declared_by
  local folder, forget_modules = core.real_path ".", note_modules()
  local restore_engine = engine.set_aside()
  is_running, suites.declared_by = true, {}
  return setmetatable({}, {
    __close = function()
      is_running, package.path, suites.declared_by = false, path, declared_by
      rawset(_G, "arg", script_arguments)
      forget_modules()
      restore_engine()
      -- A run folder stays locked for as long as anything of its run is left.
      collectgarbage()
      if folder ~= core.real_path "." then
        core.enter_folder(folder or ".")
      end
    end,
  })
end

---Does what the sbx-lua program does with these arguments.
---@param arguments string[]
---@return integer status the program's exit status
function embedding.main(arguments)
  local words = validate.value(arguments, validate.list(validate.text), "sbx.main: the arguments")
  if is_running then
    errors.misuse "sbx.main is running already, and a Lua state has room for one at a time"
  end
  local _ <close> = borrow_state()
  return require("sbx.cli").main { [0] = "sbx-lua", table.unpack(words) }
end

return embedding
