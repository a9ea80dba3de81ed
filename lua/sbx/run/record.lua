-- run.json: all that it takes to say what a run was.
local Store = require "sbx.run.store"
local core = require "sbx.core"
local fs = require "sbx.fs"
local json = require "sbx.json"

local record = {}

---Covers the script and the folder of the same name beside it, where its helpers and assets are.
---@param script string
---@return string
local function suite_hash(script)
  local assets =
    fs.tree((script:gsub("%.lua$", "")), { exclude = { "*__pycache__", ".git", "runs" } })
  return core.sha256(core.sha256(fs.read(script) or "") .. (assets and assets:hash() or ""))
end

---@param list any[]
---@return any[]
local function array_of(list)
  return json.array(table.move(list, 1, #list, 1, {}))
end

---@param config sbx.RunConfig
---@param facts sbx.core.EngineFacts
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@return table
function record.new(config, facts, tasks, data)
  local ids, model = json.array(), config.model
  for position, task in ipairs(tasks) do
    ids[position] = task.id
  end
  return {
    format = Store.FORMAT,
    version = core.version,
    id = facts.run,
    status = "running",
    started_at = os.date("!%Y-%m-%dT%H:%M:%SZ"),
    suite = {
      name = config.suite.name,
      path = fs.real_path(config.script),
      hash = suite_hash(config.script),
      options = config.options,
    },
    data = data,
    tasks = ids,
    choice = {
      globs = array_of(config.choice.globs),
      limit = config.choice.limit,
      shard = config.choice.shard,
    },
    agent = config.agent,
    models = array_of(config.models),
    endpoint = model and {
      base_url = model.endpoint:address(),
      api_key_env = model.endpoint.key_variable,
      retries = model.retries,
      stall_timeout = model.stall_timeout,
    },
    budgets = model
      and { steps = model.max_steps, tokens = model.max_trial_tokens, cost = model.max_trial_cost },
    prices = model and model.prices,
    model_facts = model and model.facts,
    sampling = model and model.sampling or {},
    seed = config.options.seed,
    attempts = config.attempts,
    repairs = config.repairs,
    jobs = config.jobs,
    engine = {
      name = facts.name,
      version = facts.version,
      cpus = facts.cpus,
      memory = facts.memory,
    },
    ephemeral = config.settings.ephemeral or false,
    base_images = config.settings.base_images,
    images = json.array(),
    limits = config.limits,
    limit_origins = config.limit_origins,
  }
end

---@param run table
---@param image sbx.Image
function record.add_image(run, image)
  table.insert(run.images, { name = image.name, id = image.id, bases = array_of(image.bases) })
end

---@param run table
---@param status "finished"|"interrupted"|"failed"
function record.finish(run, status)
  run.status, run.finished_at = status, os.date("!%Y-%m-%dT%H:%M:%SZ")
end

return record
