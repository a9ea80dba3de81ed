-- What a run prints at its end: the table, what it leaves out, and how to go on.
local fs = require "sbx.host.fs"
local log = require "sbx.util.log"
local scoreboard = require "sbx.results.table"
local text = require "sbx.util.text"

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

---Failures that count, and yet may come from how the model is served.
local REMARKS_ON_REASONS = {
  { "refused", "Failed after the provider refused a request: %s; see gateway.log." },
  { "empty_reply", "Failed as the model kept replying with nothing: %s." },
  {
    "bad_tool_call",
    "Failed as the model's tool calls could not be read: %s. Check the server's tool parser, "
      .. "or try --tool-mode fenced.",
  },
}

---@param spending sbx.Spending
---@param purpose string
---@return string?
local function remark_on_spending(spending, purpose)
  local tokens = spending.tokens.input + spending.tokens.output
  if tokens == 0 and not spending.cost then
    return nil
  end
  local cost = spending.cost and ", " .. scoreboard.dollars(spending.cost) or ""
  return ("Spent besides, on %s: %s%s."):format(purpose, text.count(tokens, "token"), cost)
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
  for _, remark in ipairs(REMARKS_ON_REASONS) do
    local count = summary:count_failures(remark[1])
    if count > 0 then
      table.insert(lines, remark[2]:format(text.count(count, "trial")))
    end
  end
  local retried = "tries that ended in an error and were run again"
  lines[#lines + 1] = remark_on_spending(summary:earlier_tries(), retried)
  lines[#lines + 1] = remark_on_spending(summary:judging(), "the judge")
  lines[#lines + 1] = UNFINISHED[status]
  lines[#lines + 1] = ("Results: %s\n"):format(text.printable(path))
  io.stdout:write(table.concat(lines, "\n"))
  io.stdout:flush()
  if status ~= "running" and (status ~= "finished" or summary:count "error" > 0) then
    print_resume_command(config, path)
  end
end

return closing
