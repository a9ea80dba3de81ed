-- What a resumed run has still to do.
local RunReader = require "sbx.results.reader"
local dockerfiles = require "sbx.run.dockerfiles"

local backlog = {}

---@param job sbx.Job
---@return string
local function key_of(job)
  return RunReader.trial_key(job.task.id, job.model, job.attempt)
end

---Counts the finished trials into the summary, and returns the others. Those that have erred
---least come first, so that no task that always errs can stand in the way of the rest.
---@param jobs sbx.Job[]
---@param folder sbx.RunReader
---@param summary sbx.Summary
---@return sbx.Job[]
---@return sbx.ResultsEnding
---@return table<string, string> relied_on the hashes of the finished trials' Dockerfiles
function backlog.of(jobs, folder, summary)
  local open, tries, relied_on = {}, {}, {}
  for _, job in ipairs(jobs) do
    open[key_of(job)] = job
  end
  local ending = folder:each_result(function(result, stands, key)
    local job = open[key] or folder:refuse_stray(result)
    result.group, tries[job] = job.group, (tries[job] or 0) + 1
    if not stands then
      summary:add_earlier_try(result)
    elseif result.outcome == "error" then
      -- It is kept until the trial has run again, so its bulk is let go.
      result.error, result.details, result.turns, result.folder = nil, nil, nil, nil
      job.last_error = result
    else
      summary:add(result)
      dockerfiles.gather(relied_on, result)
      open[key] = nil
    end
  end)

  local left, rank = {}, {}
  for position, job in ipairs(jobs) do
    if open[key_of(job)] then
      left[#left + 1], rank[job] = job, (tries[job] or 0) * #jobs + position
    end
  end
  table.sort(left, function(one, other)
    return rank[one] < rank[other]
  end)
  return left, ending, relied_on
end

return backlog
