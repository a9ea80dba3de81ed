-- A pod that sees the vault. `kubectl exec` can drop the end of a stream and still succeed, so all
-- that goes either way has a checksum.
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local jobs = require "sbx.remote.kubernetes.jobs"
local kubectl = require "sbx.remote.kubernetes.kubectl"
local log = require "sbx.util.log"
local units = require "sbx.util.units"

---@class sbx.PodHelper: sbx.Helper
---@field private job string
---@field package pod string
---@field private turn sbx.Mutex
local Helper = {}
Helper.__index = Helper

local SIZE = { cpus = 1, memory = 256 << 20, disk = 3 << 30 }
local LIFE_SECONDS, START_SECONDS, PATIENT_SECONDS = 3600, 300, 10
local MOST_PRINTED, MOST_FETCHED, PIECE = 16 << 20, 1 << 30, 8 << 20
local SLOWEST_BYTES_A_SECOND = 50 << 10
local UNPULLABLE = { ErrImagePull = true, ImagePullBackOff = true, InvalidImageName = true }

-- Ends after a quarter of an hour without use.
local IDLE = [[
trap 'exit 0' TERM
touch /tmp/.used
while [ -n "$(find /tmp/.used /tmp/.given -mmin -15 2>/dev/null)" ]; do sleep 10 & wait $!; done]]

-- Takes stdin's checksum, the size of a piece and a command. Prints the size and checksum of what
-- that printed, and the first piece of it.
local CALL = [[
sum=$0 piece=$1; shift
cat > /tmp/.given || exit
[ "$(sha256sum < /tmp/.given)" = "$sum  -" ] || { echo "what was sent was cut off" >&2; exit 1; }
"$@" < /dev/null > /tmp/.reply || exit
echo "$(wc -c < /tmp/.reply) $(sha256sum < /tmp/.reply)"
head -c "$piece" /tmp/.reply]]

local MORE = [[touch /tmp/.used; tail -c "+$0" /tmp/.reply | head -c "$1"]]

local PUT = [[
mkdir -p "$(dirname "$0")" && cp /tmp/.given "$0.$HOSTNAME" && sync "$0.$HOSTNAME" &&
mv --no-target-directory "$0.$HOSTNAME" "$0" || { rm -f "$0.$HOSTNAME"; exit 1; }]]

---@private
---@param words string[] a script, and what it takes
---@param input? string
---@return string
function Helper:exec(words, input)
  local arguments = { "exec", self.pod, "--stdin=" .. tostring(input ~= nil), "--", "sh", "-c" }
  table.move(words, 1, #words, #arguments + 1, arguments)
  local timeout = 600 + #(input or "") // SLOWEST_BYTES_A_SECOND
  local output, complaint = kubectl.try(arguments, { stdin = input, timeout = timeout })
  return output or kubectl.fail("in the vault: %s", complaint)
end

---@private
---@param command string[]
---@param input string what the command finds in /tmp/.given
---@param most integer bytes
---@return string printed
function Helper:call(command, input, most)
  local _ <close> = self.turn:hold()
  local reply =
    self:exec({ CALL, core.sha256(input), tostring(PIECE), table.unpack(command) }, input)
  local size, sum, start = reply:match "^(%d+) (%x+)  %-\n()"
  size = tonumber(size) or kubectl.fail "the vault's answer was cut off"
  if size > most then
    kubectl.fail("the vault's answer is over %s", units.show_size(most))
  end
  local pieces = { reply:sub(start) }
  local received = #pieces[1]
  while received < size do
    local piece = self:exec { MORE, tostring(received + 1), tostring(PIECE) }
    if piece == "" then
      break
    end
    pieces[#pieces + 1], received = piece, received + #piece
  end
  local whole = table.concat(pieces)
  return core.sha256(whole) == sum and whole or kubectl.fail "the vault's answer was cut off"
end

function Helper:sh(script)
  return self:call({ "sh", "/tmp/.given" }, script, MOST_PRINTED)
end

function Helper:put(path, bytes)
  self:call({ "sh", "-c", PUT, path }, bytes, 0)
end

function Helper:get(path)
  return self:call({ "head", "-c", tostring(MOST_FETCHED + 1), "--", path }, "", MOST_FETCHED)
end

function Helper:__close()
  concurrent.shielded(function()
    kubectl.delete("job", self.job)
  end)
end

---@param job string
---@return string pod once it runs
local function await_pod(job)
  local fields = { name = ".metadata.name", phase = ".status.phase" }
  for name, path in pairs(jobs.HINDRANCES) do
    fields[name] = path
  end
  local began, told = core.now(), nil
  while true do
    local pod = kubectl.rows({ "pods", "--selector=job-name=" .. job }, fields)[1] or {}
    local waited = core.now() - began
    local why = pod.name and jobs.hindrance(pod) or "the cluster has not started it"
    if pod.phase == "Running" then
      return pod.name
    elseif UNPULLABLE[pod.reason] then
      error(errors.new("no_image", "infrastructure", why))
    elseif waited > START_SECONDS then
      kubectl.fail("the pod that reads the vault (claim %s) did not start: %s", jobs.CLAIM, why)
    elseif waited > PATIENT_SECONDS and why ~= told then
      log.line("Waiting for the pod that reads the vault: %s", why)
      told = why
    end
    concurrent.sleep(math.min(0.25 + waited / 10, 3))
  end
end

---Raises with the code "no_image" if the node cannot pull the image.
---@param image string
---@return sbx.Helper
function Helper.start(image)
  local job = "sbx-helper-" .. core.uuid():sub(1, 8)
  local helper = setmetatable({ job = job, turn = concurrent.mutex() }, Helper)
  local template = jobs.pod {
    labels = { ["sbx.role"] = "helper" },
    image = image,
    command = { "sh", "-c", IDLE },
    size = SIZE,
    seconds = LIFE_SECONDS,
    grace = 1,
  }
  local _ <close> = concurrent.defer(function()
    if not helper.pod then
      pcall(helper.__close, helper)
    end
  end)
  local spec = { template = template, backoffLimit = 0, activeDeadlineSeconds = LIFE_SECONDS }
  jobs.start(job, spec, {})
  helper.pod = await_pod(job)
  return helper
end

return Helper
