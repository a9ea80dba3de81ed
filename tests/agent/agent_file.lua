-- Runs an agent from a file of its own.
local model = require "support.model"
local runs = require "support.runs"
local support = require "support"

local agent_file = {}

local SOLVE = "echo hello > /tmp/answer"

-- `fields` is Lua text that adds to the agent's, and can use SOLVE. Options: suite, flags, files,
-- and the model's script. Returns the run, and the requests that the model got.
function agent_file.run(fields, options)
  options = options or {}
  local endpoint <close> = model.serve(options.script or { model.says "Hi." })
  local files = options.files or {}
  files["mine/agent.lua"] = support.with_preamble(
    ('local SOLVE = %q; return sbx.agent { name = "mine", version = "1.2.0", %s }'):format(
      SOLVE,
      fields
    )
  )
  local flags = endpoint:flags { "--agent=mine/agent.lua", table.unpack(options.flags or {}) }
  return runs.of(options.suite or runs.chore(), flags, { files = files }), endpoint:requests()
end

function agent_file.log_of(run)
  return run:read(run:result().folder .. "/agent.log")
end

return agent_file
