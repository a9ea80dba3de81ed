-- Runs a shipped agent, itself and no stand-in, against a scripted model.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"

local trials = {}

trials.SOLVE = "echo hello > /tmp/answer"
trials.DONE = model.says "Done."

-- A step in which that agent runs a command. Fields: those of model.replies, such as reasoning.
function trials.runs(agent, command, fields)
  local call = { name = "bash", arguments = sbx.json.encode { command = command } }
  if agent == "claude-code" then
    call.name = "Bash"
  end
  fields = fields or {}
  fields.calls = { call }
  return model.replies(fields)
end

-- The step with which that agent ends its turn.
function trials.finishes(agent)
  if agent == "mini-swe-agent" then
    return model.runs "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
  end
  return trials.DONE
end

-- Fields for runs.chore: a user that no image knows, its own PATH, and feedback for a repair.
local STRANGER = [[
  run = function(task, trial)
    local box <close> = trial:workspace {
      user = "4321:4321", cwd = "/work", env = { PATH = "/image/bin:/usr/bin:/bin" },
    }
    for path, content in pairs(%s) do box:write(path, content) end
    return trial:solve(box, {
      prompt = %q,
      submit = function() return box:read "/tmp/answer" or "" end,
    })
  end,
  grade = function(task, answer)
    return { score = answer == "hello\n" and 1 or 0, feedback = "It is not hello yet." }
  end,
]]

trials.PROMPT = "Write hello to /tmp/answer."

-- Runs the chore. Options: prompt, workspace (its files), and those of runs.of.
function trials.chore(agent, endpoint, flags, options)
  options = options or {}
  local files = ("sbx.json.decode(%q)"):format(sbx.json.encode(options.workspace or {}))
  local suite = runs.chore(STRANGER:format(files, options.prompt or trials.PROMPT))
  return runs.of(suite, endpoint:flags { "--agent", agent, table.unpack(flags or {}) }, options)
end

-- A file in the folder of a run's only trial.
function trials.file(run, name)
  return run:read(run:result().folder .. "/" .. name)
end

-- Asserts the outcome of a run's only trial, such as "fail: time".
function trials.assert_outcome(expected, run)
  local _, outcome = next(run:outcomes())
  assert(outcome == expected, ("%s, not %s:\n%s"):format(outcome, expected, run:everything()))
end

-- Asserts that no run began, for want of a context window of that many tokens.
function trials.assert_needs_window(tokens, run)
  assert(run.code == 2, run.stderr)
  assert(run.stderr:find(tokens .. " tokens or more.*%-%-context%-window"), run.stderr)
  assert(not sbx.fs.kind(run.path .. "/run.json"), "a run was begun")
end

-- All that the model was sent in that request, as one text.
function trials.sent(endpoint, number)
  return sbx.json.encode(assert(endpoint:requests()[number], "there was no such request").body)
end

trials.OVERFLOW = model.responds(
  400,
  sbx.json.encode {
    error = {
      code = "context_length_exceeded",
      message = "This model's maximum context length is 32768 tokens.",
    },
  }
)

return trials
