-- sbx-lua remote run: makes a manifest and a bundle of a suite's run, and starts its workers.
local Manifest = require "sbx.remote.manifest"
local RunWriter = require "sbx.results.writer"
local Vault = require "sbx.remote.vault"
local bundle = require "sbx.remote.bundle"
local core = require "sbx.core"
local engine = require "sbx.sandbox.engine"
local errors = require "sbx.util.errors"
local image = require "sbx.remote.image"
local json = require "sbx.util.json"
local launch = require "sbx.remote.launch"
local layout = require "sbx.remote.layout"
local log = require "sbx.util.log"
local plan = require "sbx.run.plan"
local platforms = require "sbx.cli.remote.platforms"
local pulls = require "sbx.remote.pulls"
local record = require "sbx.results.record"
local secrets = require "sbx.remote.secrets"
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

---@param setup sbx.Setup
---@param given table
local function refuse_what_is_local(setup, given)
  local spec, access = setup.spec, setup.agent_settings.access or {}
  if spec.resume then
    errors.usage "--resume is for a run folder; `remote resume ID` goes on with a detached run"
  elseif spec.engine then
    errors.usage "the platform decides a worker's engine; leave out --engine"
  elseif access.home or access.workspace then
    errors.usage "the agent is to have folders of this machine, which a worker cannot reach"
  elseif spec.keep_failed or spec.keep_all then
    errors.usage "a worker's states go with it; leave out --keep-failed and --keep-all"
  elseif spec.out and not given.sync then
    errors.usage "--out needs --sync; for a detached run, give it to `remote pull`"
  elseif spec.out then
    RunWriter.check_free(spec.out)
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

---@param setup sbx.Setup
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@param given table
---@param platform sbx.Platform
---@return table fields of the manifest
local function plan_run(setup, tasks, data, given, platform)
  local workers = math.min(given.workers or math.maxinteger, #tasks * setup.spec.attempts)
  if workers > Manifest.MOST_WORKERS then
    errors.usage("that would take %d workers; give --workers", workers)
  end
  local groups, jobs, task_limits = {}, plan.jobs(setup, tasks)
  for _, job in ipairs(jobs) do
    groups[job.task.id] = job.group
  end
  local run_json = record.new(setup, tasks, data, task_limits)
  local id = layout.new_id(setup.suite.name, core.uuid())
  local facts = { run = id, name = platform.ENGINE, unenforced = {} } ---@type any
  record.start(run_json, setup, facts, setup.spec.jobs or platform.JOBS)
  return { record = run_json, groups = groups, workers = workers }
end

---@param setup sbx.Setup
---@param tasks sbx.Task[]
---@param data sbx.DataFacts
---@param call sbx.Call
---@param given table
---@return boolean succeeded
local function detach(setup, tasks, data, call, given)
  refuse_what_is_local(setup, given)
  local platform = platforms.choose(given)
  local values, has_secret_url = secrets.gather(setup, given.env)
  local manifest = Manifest.new(plan_run(setup, tasks, data, given, platform))
  manifest.setup = setup_of(given, platform, values)
  manifest.setup.has_secret_url = has_secret_url
  local tree
  tree, manifest.call = bundle.make(setup, tasks, given.upload, has_secret_url)
  local id, archive = manifest.record.id, bundle.pack(tree)
  launch.dry_run(tree, manifest, values)

  local provider = platform.open(given)
  local worker_image = launch.provision(provider, manifest.setup)
  if platform.LENDS_IMAGES then
    engine.close()
    engine.configure { engine = platform.ENGINE, registry = given.registry, ephemeral = false }
    manifest.lent = launch.prebuild_images(setup, tasks)
  end
  log.line(
    "%s: %s with the %s agent, for %s; uploading %s",
    setup.suite.name,
    text.count(manifest:count_trials(), "trial"),
    setup.agent.name,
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
    and (not given.sync or pulls.sync(provider, vault, id, call.program, setup.spec.out))
end

---@type sbx.RemoteAction
return { flags = FLAGS, run_suite = detach }
