-- What the engine's specs share: kubectl, and namespaces of their own in the test cluster.
local sbx = require "sbx"
local support = require "support"

local pods = {}

assert(os.getenv "KUBECONFIG" == assert(os.getenv "SBX_TEST_KUBECONFIG"), "not the test cluster")

pods.REGISTRY = assert(os.getenv "SBX_REGISTRY")
pods.SMALL = { memory = "64m" }

-- The words are split at spaces.
function pods.kubectl(words, stdin)
  local argv = { "kubectl" }
  for word in words:gmatch "%S+" do
    argv[#argv + 1] = word
  end
  local result = sbx.host.exec(argv, { stdin = stdin })
  assert(result.ok, result.stderr)
  return result.stdout
end

-- Nil if there is no such pod.
function pods.record(name)
  return (sbx.json.decode(pods.kubectl("get pod --ignore-not-found --output=json " .. name)))
end

function pods.path_of(program)
  return (sbx.host.exec({ "sh", "-c", 'command -v "$0"', program }).stdout:gsub("\n", ""))
end

-- A folder whose kubectl replaces one text by another of its length in all that its proxy carries.
function pods.meddling_kubectl(from, to)
  assert(#from == #to)
  local script = '#!/bin/sh\nexec python3 -B %q %q %q %q "$@"\n'
  local helper = support.ROOT .. "/tests/remote/kubernetes/meddling_kubectl.py"
  local folder =
    support.folder { kubectl = script:format(helper, pods.path_of "kubectl", from, to) }
  assert(sbx.host.exec({ "chmod", "+x", folder.path .. "/kubectl" }).ok)
  return folder, { PATH = folder.path .. ":" .. os.getenv "PATH" }
end

local Namespace = {}
Namespace.__index = Namespace

-- For a <close> variable. It enforces the restricted profile, and the kubeconfig in its `env` has
-- only the rights that docs/kubernetes.md lists.
function pods.namespace()
  local self = setmetatable({ name = "engine-" .. sbx.uuid():sub(1, 8) }, Namespace)
  pods.kubectl("create namespace " .. self.name)
  pods.kubectl("label namespace " .. self.name .. " pod-security.kubernetes.io/enforce=restricted")
  self:kubectl "create serviceaccount driver"
  self:kubectl "create role pods --resource=pods --verb=create,get,list,delete"
  self:kubectl "create role exec --resource=pods/exec --verb=get,create"
  for _, role in ipairs { "pods", "exec" } do
    self:kubectl(
      ("create rolebinding %s --role=%s --serviceaccount=%s:driver"):format(role, role, self.name)
    )
  end
  self:kubectl "wait --for=create serviceaccount/default"

  local config = assert(sbx.json.decode(pods.kubectl "config view --minify --raw --output=json"))
  config.users[1].user = { token = self:kubectl("create token driver"):match "%S+" }
  config.contexts[1].context.namespace = self.name
  self.folder = support.folder { config = sbx.json.encode(config) }
  self.env = { KUBECONFIG = self.folder.path .. "/config" }
  return self
end

function Namespace:kubectl(words, stdin)
  return pods.kubectl(("--namespace=%s %s"):format(self.name, words), stdin)
end

function Namespace:pods()
  return assert(sbx.json.decode(self:kubectl "get pods --output=json")).items
end

function Namespace:__close()
  local _ <close> = self.folder
  pods.kubectl("delete namespace --wait=false " .. self.name)
end

return pods
