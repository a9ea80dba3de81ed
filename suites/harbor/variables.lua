-- The variables of this machine that a task asks for. It gets only those that --task-env names.
local refusal = require "harbor.refusal"

local variables = {}

---@param options table
---@param name string
---@return boolean
function variables.is_named(options, name)
  for _, named in ipairs(options.task_env) do
    if named == name then
      return true
    end
  end
  return false
end

---@param options table
---@param name string
---@return string?
function variables.read(options, name)
  return variables.is_named(options, name) and os.getenv(name) or nil
end

---@param name string
---@return any never
function variables.refuse(name)
  return refusal.needs_variable("it needs the variable %s; set that, and give --task-env %s", name, name)
end

---An `env` table of task.toml, in which a whole value may be ${NAME} or ${NAME:-default}.
---@param env table<string, string>
---@param options table
---@return table<string, string>
function variables.resolve(env, options)
  local resolved, missing = {}, {}
  for key, value in pairs(env) do
    local name, default = value:match "^%${([^:}]+):%-(.*)}$"
    name = name or value:match "^%${([^:}]+)}$"
    resolved[key] = not name and value or variables.read(options, name) or default
    if not resolved[key] then
      table.insert(missing, name)
    end
  end
  table.sort(missing)
  return missing[1] and variables.refuse(missing[1]) or resolved
end

---@param trial sbx.Trial
function variables.hide(trial)
  for _, name in ipairs(trial.options.task_env) do
    trial:hide(os.getenv(name) or "")
  end
end

return variables
