-- Which workers the namespace's Jobs have yet to finish.
local crews = require "sbx.remote.kubernetes.crew"
local jobs = require "sbx.remote.kubernetes.jobs"
local kubectl = require "sbx.remote.kubernetes.kubectl"
local ranges = require "sbx.remote.kubernetes.ranges"

local WORKERS = "--selector=" .. crews.WORKERS

local LAUNCH_FIELDS = {
  kind = ".kind",
  name = ".metadata.name",
  run = ".metadata.labels." .. crews.RUN_LABEL:gsub("%.", "\\."),
  numbers = ".data.numbers",
  suspended = ".spec.suspend",
  completed = ".status.completedIndexes",
  failed = ".status.failedIndexes",
  active = ".status.active",
  gave_up = '.status.conditions[?(@.type=="Failed")].status',
}

---@return table<string, table<integer, table<string, string>>> pods by Job and index
local function live_pods()
  local fields = {
    job = ".metadata.labels.job-name",
    index = ".metadata.annotations.batch\\.kubernetes\\.io/job-completion-index",
  }
  for name, path in pairs(jobs.HINDRANCES) do
    fields[name] = path
  end
  local by_job = {}
  for _, pod in ipairs(kubectl.rows({ "pods", WORKERS, jobs.LIVE }, fields)) do
    by_job[pod.job] = by_job[pod.job] or {}
    by_job[pod.job][tonumber(pod.index) or -1] = pod
  end
  return by_job
end

---@param job table<string, string>
---@return string why its workers that have no pod are waiting
local function why_queued(job)
  if job.suspended == "true" then
    return ("the Job %s is suspended"):format(job.name)
  elseif (tonumber(job.active) or 0) > 0 then
    return "queued"
  end
  local refusals = "--field-selector=reason=FailedCreate,involvedObject.name=" .. job.name
  local events = kubectl.rows({ "events", refusals }, { message = ".message" })
  return events[1] and events[#events].message or "queued"
end

---@param job table<string, string>
---@param numbers integer[] by index, from 1
---@param pods table<integer, table<string, string>> by index, from 0
---@param present sbx.Presence[]
local function add_unfinished(job, numbers, pods, present)
  local is_over, queued = {}, nil
  for _, index in ipairs(ranges.decode(job.completed .. "," .. job.failed)) do
    is_over[index] = true
  end
  for position, number in ipairs(numbers) do
    local pod = pods[position - 1]
    if pod then
      table.insert(present, { run = job.run, number = number, remark = jobs.hindrance(pod) })
    elseif not is_over[position - 1] and job.gave_up ~= "True" then
      queued = queued or why_queued(job)
      table.insert(present, { run = job.run, number = number, remark = queued })
    end
  end
end

---@return sbx.Presence[]
return function()
  local rows, numbers = kubectl.rows({ "jobs,configmaps", WORKERS }, LAUNCH_FIELDS), {}
  for _, row in ipairs(rows) do
    numbers[row.name] = row.kind == "ConfigMap" and ranges.decode(row.numbers) or numbers[row.name]
  end
  local pods, present = rows[1] and live_pods() or {}, {}
  for _, row in ipairs(rows) do
    if row.kind == "Job" then
      add_unfinished(row, numbers[row.name] or {}, pods[row.name] or {}, present)
    end
  end
  return present
end
