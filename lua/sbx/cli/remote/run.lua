local Manifest = require "sbx.remote.manifest"
local RunWriter = require "sbx.results.writer"
local Vault = require "sbx.remote.vault"
local bundle = require "sbx.remote.bundle"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local flag_set = require "sbx.cli.flag_set"
local image = require "sbx.remote.image"
local json = require "sbx.util.json"
local launch = require "sbx.remote.launch"
local layout = require "sbx.remote.layout"
local lend_images = require "sbx.remote.lending"
local log = require "sbx.util.log"
local plan = require "sbx.run.plan"
local platforms = require "sbx.cli.remote.platforms"
local record = require "sbx.results.record"
local rehearse = require "sbx.remote.rehearsal"
local secrets = require "sbx.remote.secrets"
local sync = require "sbx.remote.sync"
local text = require "sbx.util.text"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local DAY, HOUR = 86400, 3600

local FLAGS = {
  {
    "--workers N",
    "Share the trials among N workers. Default: one for each task and attempt.",
    validate.integer(1, Manifest.MOST_WORKERS),
  },
  { "--sync", "Print the log as it comes, wait, and pull the results (into --out, if given)." },
  { "--keep", "Leave each worker until its time to live is up." },
  { "--env NAME", "Give the workers this variable, as a secret.", repeats = true },
  { "--upload PATH", "A further file or folder that the suite reads.", repeats = true },
  { "--worker-timeout TIME", "How long a worker may work. Default: 24h.", validate.duration },
  {
    "--worker-ttl TIME",
    "When the platform removes it. Default: an hour later.",
    validate.duration,
  },
  table.unpack(image.SIZE_FLAGS),
}

---The launcher has acted on these, so the workers must not.
local SETTLED = { "task", "limit", "shard", "out" }

---@param config sbx.RunConfig
---@param flags sbx.FlagSet
---@param given table
local function refuse_what_is_local(config, flags, given)
  local own, access = config.suite.options or {}, config.agent.access or {}
  if flags["--resume"] and not own.resume then
    errors.usage "--resume is for a run folder; `remote resume ID` goes on with a detached run"
  elseif flags["--engine"] and not own.engine then
    errors.usage "the platform decides a worker's engine; leave out --engine"
  elseif access.home or access.workspace then
    errors.usage "the agent is to have folders of this machine, which a worker cannot reach"
  elseif config.out and not given.sync then
    errors.usage "--out needs --sync; for a detached run, give it to `remote pull`"
  elseif config.out then
    RunWriter.check_free(config.out)
  end
end

---@param given table
---@param platform sbx.Platform
---@param values table<string, string> the secrets
---@return sbx.WorkerSetup
local function setup_of(given, platform, values)
  local ttl = given.worker_ttl or (given.worker_timeout or DAY) + HOUR
  local timeout = given.worker_timeout or math.max(ttl - HOUR, ttl * 0.9)
  if timeout >= ttl then
    errors.usage "--worker-ttl must be longer than --worker-timeout, so that a worker can say why"
  end
  return {
    base = image.base(),
    size = image.size(given, platform),
    engine = platform.ENGINE,
    timeout = (given.worker_timeout or given.worker_ttl) and timeout or DAY,
    ttl = ttl,
    secrets = json.array(text.sorted_keys(values)),
  }
end

---The flags for the workers, with what this machine's settings add to them.
---@param config sbx.RunConfig
---@param flags sbx.FlagSet
local function settle_flags(config, flags)
  for _, name in ipairs(SETTLED) do
    flags["--" .. name] = config.suite.options[name] and flags["--" .. name] or nil
  end
  local bases, mappings = config.settings.base_images or {}, {}
  for position, from in ipairs(text.sorted_keys(bases)) do
    mappings[position] = ("%s=%s"):format(from, bases[from])
  end
  if mappings[1] and not config.suite.options.base_image then
    flags["--base-image"] = mappings
  end
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@param given table
---@param platform sbx.Platform
---@return table fields of the manifest
local function plan_run(config, tasks, data, given, platform)
  local workers = math.min(given.workers or math.maxinteger, #tasks * config.attempts)
  if workers > Manifest.MOST_WORKERS then
    errors.usage("that would take %d workers; give --workers", workers)
  end
  local groups = {}
  for _, job in ipairs(plan.jobs(tasks, config)) do
    groups[job.task.id] = job.group
  end
  config.jobs = config.jobs or platform.JOBS
  local run_json, id =
    record.new(config, tasks, data), layout.new_id(config.suite.name, core.uuid())
  record.start(
    run_json,
    config,
    { run = id, name = platform.ENGINE, unenforced = {} } --[[@as any]]
  )
  return { record = run_json, groups = groups, workers = workers }
end

---@param config sbx.RunConfig
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@param given table
---@param flags sbx.FlagSet
---@return boolean succeeded
local function detach(config, tasks, data, given, flags)
  refuse_what_is_local(config, flags, given)
  settle_flags(config, flags)
  local platform = platforms.choose(given)
  local values, has_secret_url = secrets.gather(config, given.env, flags)
  local manifest = Manifest.new(plan_run(config, tasks, data, given, platform))
  manifest.setup = setup_of(given, platform, values)
  manifest.setup.has_secret_url = has_secret_url
  local tree, call = bundle.make(config, tasks, flags, given.upload)
  manifest.call = call
  local id, archive = manifest.record.id, bundle.pack(tree)
  rehearse(tree, manifest, values)

  local provider = platform.open(given)
  local worker_image = launch.provision(provider, manifest.setup)
  if platform.LENDS_IMAGES then
    engine.close()
    engine.configure { engine = platform.ENGINE, registry = given.registry, ephemeral = false }
    manifest.lent = lend_images(config, tasks)
  end
  log.line(
    "%s: %s with the %s agent, for %s; uploading %s",
    config.suite.name,
    text.count(manifest:count_trials(), "trial"),
    config.agent.name,
    text.count(manifest.workers, "worker"),
    units.show_size(#archive)
  )
  local vault <close> = Vault.open(provider)
  vault:write(layout.of_run(id, layout.BUNDLE), archive)
  vault:write(layout.of_run(id, layout.MANIFEST), manifest:encode())
  print(id)
  io.stdout:flush()

  local order = { manifest = manifest, image = worker_image, secrets = values, numbers = {} }
  order.keep = given.keep == true
  for number = 1, manifest.workers do
    order.numbers[number] = number
  end
  return launch.start(provider, vault, order)
    and (not given.sync or sync(provider, vault, id, config.program, config.out))
end

---@type sbx.RemoteAction
return {
  flags = FLAGS,
  takes_suite = true,
  run = function(given, _, suite, call)
    call.run = function(config, tasks, data)
      return detach(config, tasks, data, given, flag_set.of(call.arguments))
    end
    return require("sbx.cli.suite").run(suite, call) == 0
  end,
}
