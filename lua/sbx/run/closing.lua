-- What a run prints at its end: the table, what it leaves out, and how to go on.
local fs = require "sbx.fs"
local log = require "sbx.log"
local scoreboard = require "sbx.run.scoreboard"
local text = require "sbx.text"

local closing = {}

local UNFINISHED = {
  running = "The run is still going on; this covers its finished trials.",
  interrupted = "The run was interrupted; this covers its finished trials.",
  stopped = "The run stopped early; this covers its finished trials.",
  failed = "The run failed; this covers its finished trials.",
}

local REMARKS = {
  { "error", "Left out of the score: %s that ended in an error." },
  { "unmetered", "Not metered: %s, whose tokens and cost may be more than is shown." },
  { "flagged", "Flagged for a person to read: %s; see `flags` in results.jsonl." },
  {
    "hit_memory_limit",
    "The memory limit was hit in %s that did not pass; see `resources` in results.jsonl.",
  },
  {
    "hit_pids_limit",
    "The pids limit was hit in %s that did not pass; see `resources` in results.jsonl.",
  },
}

---@param earlier sbx.EarlierTries
---@return string?
local function remark_on_earlier_tries(earlier)
  local tokens = earlier.tokens.input + earlier.tokens.output
  if tokens == 0 and not earlier.cost then
    return nil
  end
  return ("Spent besides, on tries that ended in an error and were run again: %s%s."):format(
    text.count(tokens, "token"),
    earlier.cost and ", " .. scoreboard.dollars(earlier.cost) or ""
  )
end

---The command works from any folder.
---@param config sbx.RunConfig
---@param path string
local function print_resume_command(config, path)
  local program = config.program --[[@as string]]
  program = program:find "/" and fs.real_path(program) or program
  log.line(
    "To go on: %s --resume %s",
    text.shell_word(program),
    text.shell_word(fs.real_path(path) or path)
  )
  if #config.command.withheld > 0 then
    local flags = table.concat(config.command.withheld, " and ")
    log.line("Add %s to that, since a URL's password and query are not recorded.", flags)
  end
end

---@param config sbx.RunConfig
---@param path string the run folder's
---@param summary sbx.Summary
---@param status sbx.RunStatus
function closing.print(config, path, summary, status)
  local lines = { "", scoreboard.render(summary) }
  local agent = config.agent.name
  local scored = scoreboard.NOT_A_MODEL[agent]
  lines[#lines + 1] = scored and ("This is the %s agent: it scores %s."):format(agent, scored)
  for _, remark in ipairs(REMARKS) do
    local count = summary:count(remark[1])
    lines[#lines + 1] = count > 0 and remark[2]:format(text.count(count, "trial")) or nil
  end
  lines[#lines + 1] = remark_on_earlier_tries(summary:earlier_tries())
  lines[#lines + 1] = UNFINISHED[status]
  lines[#lines + 1] = ("Results: %s\n"):format(text.printable(path))
  io.stdout:write(table.concat(lines, "\n"))
  io.stdout:flush()
  if status ~= "running" and (status ~= "finished" or summary:count "error" > 0) then
    print_resume_command(config, path)
  end
end

return closing
