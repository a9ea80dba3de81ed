-- Someone at a laptop, with a `restricted` namespace of their own on the test cluster.
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local tenant = {}

local KINDS = "jobs,pods,secrets,configmaps,serviceaccounts,roles,rolebindings"
local GIVEN = { ["serviceaccount/default"] = true, ["configmap/kube-root-ca.crt"] = true }

local function needed(name)
  return os.getenv(name) or error(name .. " is not set; `./dev test --full` starts a cluster")
end

local Tenant = {}
Tenant.__index = Tenant

-- For a <close> variable. The files are in the working folder.
function tenant.new(files)
  local self = setmetatable({ folder = support.folder(files) }, Tenant)
  self.path = assert(sbx.fs.real_path(self.folder.path))
  self.namespace = "remote-" .. sbx.uuid():sub(1, 8)
  self.env = {
    KUBECONFIG = self.path .. "/.kubeconfig",
    DOCKER_CONFIG = self.path .. "/.docker",
    XDG_CACHE_HOME = self.path .. "/.cache",
    SBX_REGISTRY = needed "SBX_TEST_REGISTRY",
    SBX_REMOTE = "kubernetes",
  }
  sbx.fs.write(self.env.KUBECONFIG, assert(sbx.fs.read(needed "SBX_TEST_KUBECONFIG")))
  self:kubectl("config", "set-context", "--current", "--namespace", self.namespace)
  self:kubectl("create", "namespace", self.namespace)
  local restricted = "pod-security.kubernetes.io/enforce=restricted"
  self:kubectl("label", "namespace", self.namespace, restricted)
  self:kubectl("wait", "--for=create", "serviceaccount/default")
  return self
end

local function must_exit(status, result)
  local said = ("it exited with %d:\n%s%s"):format(result.code, result.stdout, result.stderr)
  assert(result.code == status, said)
  return result
end

function Tenant:kubectl(...)
  return must_exit(0, sbx.host.exec({ "kubectl", ... }, { env = self.env })).stdout
end

-- Runs `sbx-lua remote`, which must exit so. Workers get the program that launches them, and their
-- image has no sanitizers' libraries.
function Tenant:remote(status, arguments)
  local argv = { support.PLAIN_BUILD .. "/sbx-lua", "remote", table.unpack(arguments) }
  return must_exit(status, sbx.host.exec(argv, { cwd = self.path, env = self.env }))
end

function Tenant:launch(arguments, status)
  local result = self:remote(status or 0, { "run", table.unpack(arguments) })
  return assert(result.stdout:match "^(%S+)\n$", result.stderr), result.stderr
end

-- Runs Lua source with `open` defined, which gives the provider, and returns what it returns.
function Tenant:script(source)
  local script = [[
    local open = require("sbx.remote.kubernetes").open
    io.write(sbx.json.encode { (function() %s end)() })
  ]]
  local result = support.script(script:format(source), { cwd = self.path, env = self.env })
  return table.unpack(assert(sbx.json.decode(must_exit(0, result).stdout)))
end

-- Such as "pod/NAME", for each object of these kinds.
function Tenant:names(kinds, ...)
  local names = {}
  for name in self:kubectl("get", kinds, "--output=name", ...):gmatch "%S+" do
    names[#names + 1] = not GIVEN[name] and name or nil
  end
  return names
end

-- Waits until `condition` gives a value, and spares the cluster meanwhile.
function tenant.eventually(condition)
  return support.eventually(function()
    return condition() or sbx.sleep(1)
  end, 600)
end

function Tenant:running_worker(index)
  local selector = "--selector=batch.kubernetes.io/job-completion-index=" .. index
  return tenant.eventually(function()
    return self:names("pods", selector, "--field-selector=status.phase=Running")[1]
  end)
end

function Tenant:await_log(pod, part)
  tenant.eventually(function()
    return self:kubectl("logs", pod):find(part, 1, true)
  end)
end

function Tenant:objects_of_runs()
  return self:names(KINDS, "--selector=sbx.remote-run")
end

-- Waits until the namespace has only its vault.
function Tenant:await_empty()
  tenant.eventually(function()
    return #self:names(KINDS) == 0
  end)
end

function Tenant:pulled(id)
  local run = runs.within(self.folder)
  run.path = ("%s/runs/%s"):format(self.path, id)
  return run
end

function Tenant:__close()
  local _ <close> = self.folder
  -- A Job holds on to a failed pod until it has made the next, which a dying namespace forbids.
  self:kubectl("delete", "jobs", "--all")
  self:kubectl("delete", "namespace", self.namespace, "--wait=false")
end

return tenant
