-- One subject against another, task by task, on the tasks that both have a score for.
local figures = require "sbx.report.figures"
local json = require "sbx.util.json"
local settings = require "sbx.report.settings"
local statistics = require "sbx.report.statistics"

local comparison = {}

---@alias sbx.Flip { task: string, baseline: number, other: number }

---@class sbx.Comparison
---@field baseline string
---@field other string
---@field tasks integer
---@field left_out integer tasks that only one has a score for
---@field baseline_score? number
---@field other_score? number
---@field difference? number
---@field interval? sbx.Interval
---@field p_value? number
---@field better sbx.Flip[] for the other
---@field worse sbx.Flip[]
---@field settings sbx.Difference[]

---Means of the same scores in another order can differ by this.
local ROUNDING = 1e-12

---@param subject sbx.Subject
---@return table<string, number> means
---@return string[] ids
local function task_means(subject)
  local means, tasks, ids = {}, figures.scores_by_task(subject.slots)
  for position, id in ipairs(ids) do
    means[id] = statistics.mean(tasks[position])
  end
  return means, ids
end

---@param baseline sbx.Subject
---@param other sbx.Subject
---@return sbx.Comparison
function comparison.of(baseline, other)
  local before, ids = task_means(baseline)
  local after, other_ids = task_means(other)
  local olds, news, differences, better, worse = {}, {}, {}, json.array(), json.array()
  for _, id in ipairs(ids) do
    if after[id] then
      local difference = after[id] - before[id]
      olds[#olds + 1], news[#news + 1] = before[id], after[id]
      differences[#olds] = math.abs(difference) > ROUNDING and difference or 0
      if differences[#olds] ~= 0 then
        local flip = { task = id, baseline = before[id], other = after[id] }
        table.insert(difference > 0 and better or worse, flip)
      end
    end
  end
  return {
    baseline = baseline.name,
    other = other.name,
    tasks = #differences,
    left_out = #ids + #other_ids - 2 * #differences,
    baseline_score = olds[1] and statistics.mean(olds),
    other_score = news[1] and statistics.mean(news),
    difference = differences[1] and statistics.mean(differences),
    interval = differences[1] and statistics.paired_interval(differences),
    p_value = differences[1] and statistics.sign_test(#better, #worse),
    better = better,
    worse = worse,
    settings = settings.differences(baseline.record, other.record, baseline.model, other.model),
  }
end

return comparison
