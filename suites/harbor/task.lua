-- One task's folder, read far enough to tell whether it can be run.
local Section = require "harbor.section"
local compose = require "harbor.compose"
local config = require "harbor.config"
local files = require "harbor.files"
local refusal = require "harbor.refusal"
local sbx = require "sbx"
local variables = require "harbor.variables"

local tasks = {}

---@class harbor.Task: sbx.Task
---@field folder string
---@field refusal? harbor.Refusal in which case the rest may be missing
---@field environment harbor.Environment
---@field steps harbor.Step[]
---@field solution_env table<string, string>
---@field strategy "mean"|"final"

-- Harbor sets no limit where a task names none. These are more than such tasks are seen to use.
local UNLIMITED = { pids = 8192, cpus = 2, memory = 4 << 30, disk = 32 << 30 }

local ABILITIES = {
  skills = "skills",
  mcp_stdio = "MCP servers over stdio",
  mcp_http = "MCP servers over HTTP",
  mcp_sse = "MCP servers over SSE",
}

---@param environment harbor.Environment
---@param root string
---@param folder string
local function place(environment, root, folder)
  environment.root, environment.folder = root, folder
  environment.has_dockerfile = files.has(root, folder .. "/Dockerfile")
  environment.has_compose = files.has(root, folder .. "/" .. compose.FILE)
end

---@param environment harbor.Environment
---@param options table
---@return table<string, harbor.Service>
local function check_environment(environment, options)
  variables.resolve(environment.env, options)
  local services = compose.services(environment, options)
  for name, value in pairs(services.main.options.limits or {}) do
    environment.limits[name] = value
  end
  return services
end

---@param task harbor.Task
---@param step harbor.Step
---@param options table
local function place_verifier(task, step, options)
  local verifier, root = step.verifier, task.folder
  local environment = verifier.environment
  if environment then
    place(environment, root, step.folder .. "/tests")
    if not environment.has_dockerfile and not environment.has_compose then
      place(environment, root, root .. "/tests")
    end
    verifier.has_own_image = environment.docker_image ~= nil
      or environment.has_dockerfile
      or environment.has_compose
    if verifier.has_own_image then
      check_environment(environment, options)
      return
    end
    variables.resolve(environment.env, options)
  end
  if
    not files.has(root, step.folder .. "/tests/test.sh")
    and not files.has(root, root .. "/tests/test.sh")
  then
    refusal.invalid("it has no tests/test.sh%s", step.name and " for the step " .. step.name or "")
  end
end

---@param task harbor.Task gains its other fields
---@param options table
local function read(task, options)
  local root = task.folder
  if not files.has(root, root .. "/task.toml") then
    refusal.invalid "it has no task.toml"
  end
  local values, message = sbx.data.read(root .. "/task.toml")
  local file = Section.new(values or refusal.invalid("%s", message), "task.toml: ")
  task.id = task.id or file:section("task"):text "name"
  task.strategy = file:choice("multi_step_reward_strategy", "mean", "final") or "mean"
  task.solution_env = file:section("solution"):settings "env"
  task.environment = config.environment(file:section "environment")
  task.steps = config.steps(file, task.environment.network)
  if sbx.fs.kind(root .. "/trajectory.json") then
    refusal.unsupported "it gives the agent an earlier conversation, in trajectory.json"
  end
  place(task.environment, root, root .. "/environment")
  local services = check_environment(task.environment, options)
  for _, step in ipairs(task.steps) do
    local within = step.name and "steps/" .. step.name .. "/" or ""
    step.folder = step.name and root .. "/steps/" .. step.name or root
    if not files.has(root, step.folder .. "/instruction.md") then
      refusal.invalid("it has no %sinstruction.md", within)
    end
    place_verifier(task, step, options)
    variables.resolve(step.verifier.env, options)
    for _, uses in ipairs { step.hooks, step.artifacts } do
      for _, use in ipairs(uses) do
        if not services[use.service] then
          refusal.invalid("it collects from the service %s, which there is not", use.service)
        end
      end
    end
  end
end

---@param folder string a real path
---@param options table
---@param id? string by default the name that it gives itself, if any
---@return harbor.Task
function tasks.load(folder, options, id)
  local task = { folder = folder, id = id }
  task.refusal = refusal.from(read, task, options)
  if task.refusal then
    task.refusal.problem = variables.conceal(task.refusal.problem, options)
  end
  return task
end

---@param task harbor.Task
---@param options table
---@param agent sbx.AgentFacts
---@return string? reason
---@return string? problem
function tasks.obstacle(task, options, agent)
  local refused = task.refusal
    or agent.name == "oracle" and refusal.from(variables.resolve, task.solution_env, options)
  if refused then
    return refused.reason, refused.problem
  end
  local needs = { task.environment.skills and "skills" }
  for _, server in ipairs(task.environment.mcp_servers) do
    table.insert(needs, "mcp_" .. server.transport)
  end
  for _, ability in ipairs(needs) do
    if not agent.supports[ability] then
      return "needs_" .. ability,
        ("the %s agent takes no %s"):format(agent.name, ABILITIES[ability])
    end
  end
end

---@param environment harbor.Environment
---@return sbx.Limits
function tasks.sandbox_limits(environment)
  local limits = {}
  for name, generous in pairs(UNLIMITED) do
    limits[name] = environment.limits[name] or generous
  end
  return limits
end

---@param task harbor.Task
---@return sbx.Limits?
function tasks.limits(task)
  if task.refusal then
    return nil
  end
  local limits, seconds = tasks.sandbox_limits(task.environment), 0
  for _, step in ipairs(task.steps) do
    seconds = seconds + step.agent.time
  end
  limits.time = math.min(seconds, config.YEAR)
  return limits
end

---@param trial sbx.Trial
---@param name string a limit's
---@return boolean whether the task's own holds, as the user has given no other
function tasks.keeps_limit(trial, name)
  return trial.limits[name] == tasks.limits(trial.task --[[@as harbor.Task]])[name]
end

---@param trial sbx.Trial
---@return string[]? names of the limits that the user has changed, if any
function tasks.overridden(trial)
  local names = {}
  for _, name in ipairs { "cpus", "disk", "memory", "pids", "time" } do
    if not tasks.keeps_limit(trial, name) then
      table.insert(names, name)
    end
  end
  if trial.options.verifier_time then
    table.insert(names, "verifier_time")
  end
  return names[1] and names
end

return tasks
