-- The workers of one launch: an Indexed Job, with an account, secrets and numbers of its own.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local jobs = require "sbx.remote.kubernetes.jobs"
local json = require "sbx.util.json"
local kubectl = require "sbx.remote.kubernetes.kubectl"
local ranges = require "sbx.remote.kubernetes.ranges"
local text = require "sbx.util.text"

local crews = {}

crews.RUN_LABEL = "sbx.remote-run"
crews.WORKERS = "sbx.role=worker"

local RETRIES, GRACE_SECONDS, PULL_SECONDS = 2, 60, 1800
local EXIT_DISPLACED, EXIT_EXPIRED = 75, 124
local LONGEST_DEADLINE = (1 << 31) - 1
local LOGIN = "config.json"
local RBAC = "rbac.authorization.k8s.io"

local RIGHTS = {
  {
    apiGroups = { "" },
    resources = { "pods" },
    verbs = { "create", "get", "list", "delete" },
  },
  { apiGroups = { "" }, resources = { "pods/exec" }, verbs = { "create", "get" } },
}

-- A pod's first process. Its exit status tells the Job why the command ended, since a pod that is
-- deleted has no DisruptionTarget condition, and gets the same signal as one past its deadline.
local MINDER = ([[
ttl=$0 keep=$1 ends=$(($(date +%%s) + $0)); shift
number=$(awk -v RS=, -F - -v place="$JOB_COMPLETION_INDEX" \
  '{ if ($1 + place <= $NF + 0) { print $1 + place; exit } place -= $NF - $1 + 1 }' /crew/numbers)
trap 'kill $!; wait $! || exit %d; exit 0' TERM
timeout --foreground --kill-after=%d "$ttl" "$@" "$number" &
wait $!
status=$(($? != 0)) left=$((ends - $(date +%%s)))
if [ "$keep" = true ] && [ $left -gt 0 ]; then
  trap 'exit $status' TERM
  sleep $left & wait $!
  left=0
fi
[ $status = 0 ] || [ $left -gt 0 ] || exit %d
exit $status]]):format(EXIT_DISPLACED, GRACE_SECONDS, EXIT_EXPIRED)

---@param action string
---@param status integer
---@return table
local function on_exit(action, status)
  return { action = action, onExitCodes = { operator = "In", values = { status } } }
end

local FAILURE_RULES = {
  on_exit("FailIndex", EXIT_EXPIRED),
  on_exit("Ignore", EXIT_DISPLACED),
  { action = "Ignore", onPodConditions = { { type = "DisruptionTarget" } } },
}

---What the platform adds to a crew.
---@class sbx.CrewSetting
---@field image sbx.PublishedImage
---@field registry string
---@field at_once integer

---@param name string
---@param crew sbx.Crew
---@param registry string
---@return table[]
local function variables_of(name, crew, registry)
  local variables = {}
  for position, key in ipairs(text.sorted_keys(crew.secrets)) do
    variables[position] = { name = key, valueFrom = { secretKeyRef = { name = name, key = key } } }
  end
  local own = {
    { name = "HOME", value = "/tmp" },
    { name = "DOCKER_CONFIG", value = "/crew" },
    { name = "SBX_REGISTRY", value = jobs.literal(registry) },
    { name = "SBX_REMOTE_RUN", value = crew.run },
    { name = "SBX_POD_NAME", valueFrom = { fieldRef = { fieldPath = "metadata.name" } } },
    { name = "SBX_POD_UID", valueFrom = { fieldRef = { fieldPath = "metadata.uid" } } },
  }
  return table.move(own, 1, #own, #variables + 1, variables)
end

---@param name string
---@param crew sbx.Crew
---@param setting sbx.CrewSetting
---@return table template
local function pod_of(name, crew, setting)
  local ttl = math.ceil(crew.ttl)
  local minder = { "sh", "-c", MINDER, tostring(ttl), tostring(crew.keep) }
  local template = jobs.pod {
    labels = { ["sbx.role"] = "worker", [crews.RUN_LABEL] = crew.run },
    image = setting.image.reference,
    command = table.move(crew.command, 1, #crew.command, #minder + 1, minder),
    size = crew.image.size,
    seconds = ttl + GRACE_SECONDS + PULL_SECONDS,
    grace = GRACE_SECONDS,
  }
  local spec, container = template.spec, template.spec.containers[1]
  spec.serviceAccountName, spec.automountServiceAccountToken = name, true
  local login = { secret = { name = name, items = { { key = LOGIN, path = LOGIN } } } }
  local sources = { login, { configMap = { name = name } } }
  table.insert(spec.volumes, { name = "crew", projected = { sources = sources } })
  table.insert(container.volumeMounts, { name = "crew", mountPath = "/crew" })
  container.env = variables_of(name, crew, setting.registry)
  return template
end

---@param name string
---@param crew sbx.Crew
---@param setting sbx.CrewSetting
---@return table spec
local function job_of(name, crew, setting)
  local template, count = pod_of(name, crew, setting), #crew.numbers
  local lives = math.ceil(count / setting.at_once) * (RETRIES + 1)
  return {
    template = template,
    completionMode = "Indexed",
    completions = count,
    parallelism = math.min(count, setting.at_once),
    backoffLimitPerIndex = RETRIES,
    podFailurePolicy = { rules = FAILURE_RULES },
    podReplacementPolicy = "Failed",
    activeDeadlineSeconds = math.min(lives * template.spec.activeDeadlineSeconds, LONGEST_DEADLINE),
  }
end

---Those of the default account, with which nodes pull the sandboxes' images too.
---@return table[]?
local function pull_secrets()
  local named = "--output=jsonpath={.imagePullSecrets}"
  return (
    json.decode(kubectl.run { "get", "serviceaccount", "default", "--ignore-not-found", named })
  )
end

---@param name string
---@param crew sbx.Crew
---@param login string
---@return table[] manifests
local function belongings_of(name, crew, login)
  local secrets = { [LOGIN] = login }
  for key, value in pairs(crew.secrets) do
    secrets[key] = value
  end
  return {
    { apiVersion = "v1", kind = "Secret", stringData = secrets },
    { apiVersion = "v1", kind = "ConfigMap", data = { numbers = ranges.encode(crew.numbers) } },
    { apiVersion = "v1", kind = "ServiceAccount", imagePullSecrets = pull_secrets() },
    { apiVersion = RBAC .. "/v1", kind = "Role", rules = RIGHTS },
    {
      apiVersion = RBAC .. "/v1",
      kind = "RoleBinding",
      roleRef = { apiGroup = RBAC, kind = "Role", name = name },
      subjects = { { kind = "ServiceAccount", name = name } },
    },
  }
end

---@param crew sbx.Crew
---@param setting sbx.CrewSetting
local function check_possible(crew, setting)
  if crew.keep and #crew.numbers > setting.at_once then
    local message = "kept workers hold their places, so --keep needs --workers-at-once %d"
    kubectl.fail(message, #crew.numbers)
  end
  for _, name in ipairs(text.sorted_keys(crew.secrets)) do
    if not utf8.len(crew.secrets[name]) then
      kubectl.fail("a pod's variables must be UTF-8, and %s is not", name)
    end
  end
end

---@param crew sbx.Crew
---@param setting sbx.CrewSetting
---@return string? failure after which nothing of it is left, or it says what is
function crews.start(crew, setting)
  local name = ("%s-%s"):format(crew.run, core.uuid():sub(1, 5))
  local started, failure = pcall(function()
    check_possible(crew, setting)
    jobs.start(name, job_of(name, crew, setting), belongings_of(name, crew, setting.image.login))
  end)
  if started then
    return nil
  end
  local removed, problem = pcall(concurrent.shielded, function()
    kubectl.delete("job", name, "--cascade=foreground")
  end)
  if not errors.is(failure, "remote") then
    error(failure, 0)
  end
  return removed and tostring(failure)
    or ("%s; the Job %s may be left: %s"):format(failure, name, problem)
end

local KINDS = "jobs,pods,secrets,configmaps,serviceaccounts,roles,rolebindings"

---Workers go first, while they still have the right to remove their sandboxes.
---@param run string
function crews.stop(run)
  local of_run = ("--selector=%s=%s"):format(crews.RUN_LABEL, run)
  local named = { kind = ".kind", name = ".metadata.name" }
  for _, job in ipairs(kubectl.rows({ "jobs", of_run }, named)) do
    -- This deletes its pods. It fails if the Job has finished and gone meanwhile.
    jobs.suspend(job.name, true)
  end
  -- A pod that has ended may stay on record for as long as its Job does.
  local live = { "pods", of_run .. "," .. crews.WORKERS, jobs.LIVE }
  local deadline = core.now() + GRACE_SECONDS
  while kubectl.rows(live, named)[1] and core.now() < deadline do
    concurrent.sleep(0.5)
  end
  kubectl.delete("jobs", of_run, "--cascade=foreground")
  kubectl.delete(KINDS, of_run)
  local left = kubectl.rows({ KINDS, of_run }, named)[1]
  if left then
    kubectl.fail("the %s %s is still there", left.kind, left.name)
  end
end

return crews
