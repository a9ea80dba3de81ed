-- Errors that say what went wrong and whose fault it is.
local errors = {}

---@alias sbx.Blame "caller"|"infrastructure"|"model"

---@class sbx.Error
---@field code string
---@field blame sbx.Blame
---@field message string
---@field traceback? string
---@field is_abort? boolean a suite raised it on purpose, with trial:abort
local Error = { __name = "sbx.Error" }

function Error:__tostring()
  return self.message
end

function Error.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param code string
---@param blame sbx.Blame
---@param message string
---@return sbx.Error
function errors.new(code, blame, message)
  return setmetatable({ code = code, blame = blame, message = message }, Error)
end

---@param value any
---@param code? string
---@return boolean
function errors.is(value, code)
  return getmetatable(value) == Error and (code == nil or value.code == code)
end

---The "file:line: " of the innermost call that is not the runtime's own.
---@return string
local function caller_position()
  for level = 3, 60 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.currentline > 0 and not frame.source:find("^@sbx/") then
      return ("%s:%d: "):format(frame.short_src, frame.currentline)
    end
  end
  return ""
end

---Raises for a mistake in the script that called us.
---@param format string
---@return any never
function errors.misuse(format, ...)
  error(errors.new("invalid", "caller", caller_position() .. format:format(...)))
end

---Raises for a mistake in the flags, settings or data. sbx-lua prints it and exits with status 2.
---@param format string
---@return any never
function errors.usage(format, ...)
  error(errors.new("usage", "caller", select("#", ...) > 0 and format:format(...) or format))
end

---Passes on the value of a call into the core, or raises its failure.
---@generic T
---@param value T?
---@param message? string
---@param code? string
---@param blame? sbx.Blame
---@return T
function errors.must(value, message, code, blame)
  if value ~= nil then
    return value
  end
  local position = blame == "caller" and caller_position() or ""
  error(errors.new(code or "system", blame or "infrastructure", position .. message))
end

---Calls `action`, and turns the errors that `expected` accepts into `nil, message, code`.
---@generic T
---@param expected fun(failure: sbx.Error): boolean
---@param action fun(): T?
---@return T?, string? message, string? code
function errors.returning(expected, action)
  local ok, result = pcall(action)
  if ok then
    return result
  end
  local failure = result --[[@as sbx.Error]]
  if errors.is(failure) and expected(failure) then
    return nil, failure.message, failure.code
  end
  error(failure, 0)
end

---What a sandbox's content can cause, short of the sandbox's death.
---@param failure sbx.Error
---@return boolean
function errors.of_content(failure)
  return failure.blame == "model" and failure.code ~= "out_of_memory"
end

---What the world outside the script can cause.
---@param failure sbx.Error
---@return boolean
function errors.of_outside(failure)
  return failure.blame ~= "caller" and failure.code ~= "cancelled"
end

---What the user's flags, settings or data can cause.
---@param failure sbx.Error
---@return boolean
function errors.of_usage(failure)
  return failure.code == "usage"
end

---@param with_runtime boolean whether to keep the runtime's own frames
---@return string
local function traceback(with_runtime)
  local lines = { "stack traceback:" }
  for frame in debug.traceback("", 3):gmatch "\t[^\n]*" do
    local is_runtime = frame:find "^\tsbx/" or frame:find "^\t%[C%]" or frame:find "^\t%(%.%.%."
    lines[#lines + 1] = (with_runtime or not is_runtime) and frame or nil
  end
  return table.concat(lines, "\n")
end

---A message handler for xpcall: any error becomes an sbx.Error with a traceback.
---@param raised any
---@return sbx.Error
function errors.traced(raised)
  local failure = raised
  if not errors.is(raised) then
    failure = errors.new("lua_error", "caller", tostring(raised))
  end
  failure.traceback = failure.traceback or traceback(failure.message:find "^sbx/" ~= nil)
  return failure
end

return errors
