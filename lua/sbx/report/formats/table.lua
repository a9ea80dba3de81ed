-- A report for a terminal. One about a single task also tells the story of each of its trials.
local evidence = require "sbx.report.evidence"
local outline = require "sbx.report.outline"
local text = require "sbx.util.text"
local trials = require "sbx.report.trials"

---The bytes kept of each part. What the grader said, and of what, matters most.
local KEPT = { verdict = 4000, trajectory = 1200, submission = 6000, grader = 6000, files = 600 }

---The verdict comes last, where the eye is when the printing stops.
local ORDER = { "files", "trajectory", "submission", "pictures", "grader", "verdict" }

---@param section sbx.Section
---@return string
local function show_section(section)
  local lines, is_left = { {} }, {}
  for position, column in ipairs(section.columns or {}) do
    lines[1][position], is_left[position] = column.heading, column.is_left
  end
  if section.rows then
    table.move(section.rows, 1, #section.rows, 2, lines)
    return ("\n%s\n%s"):format(section.title, text.align(lines, is_left))
  end
  local items = {}
  for position, item in ipairs(section.items) do
    items[position] = "- " .. text.line(item, 4 * #item) .. "\n"
  end
  return ("\n%s\n%s"):format(section.title, table.concat(items))
end

---@param part sbx.Part
---@param kept integer
---@return string
local function show_part(part, kept)
  local said = text.printable(part.path or text.clip(part.text, kept))
  local margin = ("\n" .. said):gsub("%f[\n]\n+$", ""):gsub("\n", "\n    ")
  return ("\n  %s%s\n"):format(text.line(part.title, 200), margin)
end

---@param trial sbx.FlatTrial
---@return string
local function headline(trial)
  local score = trial.score and (", score %.3g"):format(trial.score) or ""
  local words = { trial.task, trial.name, trial.attempt, trial.outcome, score }
  local line = ("%s by %s, attempt %d: %s%s"):format(table.unpack(words))
  return text.line(line .. (trial.reason and ", " .. trial.reason or ""), 400)
end

---@param report sbx.Report
---@param is_full? boolean
---@param write fun(text: string)
local function tell_trials(report, is_full, write)
  for _, subject in ipairs(report.subjects) do
    for _, slot in ipairs(subject.slots) do
      local line, topics = headline(trials.flatten(subject, slot)), evidence.of(slot)
      write(("\n=== %s\n"):format(line))
      for _, topic in ipairs(ORDER) do
        for _, part in ipairs(topics[topic] or {}) do
          write(show_part(part, not is_full and KEPT[topic] or math.maxinteger))
        end
      end
      write(("\n  That was %s\n"):format(line))
    end
  end
end

---@param report sbx.Report
---@return boolean
local function is_of_one_task(report)
  for _, trial in ipairs(report.trials) do
    if trial.task ~= report.trials[1].task then
      return false
    end
  end
  return true
end

---@type sbx.ReportFormat
return function(report, options, write)
  write(text.line(report.title, 400) .. "\n")
  if options.task[1] and is_of_one_task(report) and not options.trials then
    write(report.warnings[1] and show_section(outline.warnings(report)) or "")
    return tell_trials(report, options.full, write)
  end
  for _, section in ipairs(outline.of(report, options)) do
    write(show_section(section))
  end
  write "\nAdd --task ID to read a task's trials, or --out FILE.html for a page with all of them.\n"
end
