-- Pi, as it is published, in its RPC mode. One process serves all the turns of a trial.
local Session = require "pi.session"
local sbx = require "sbx"
local setup = require "pi.setup"

local FOLDER = "/opt/sbx-agent/pi"
local NODE = FOLDER .. "/node/bin/node"
local PI = FOLDER .. "/node_modules/@earendil-works/pi-coding-agent/dist/cli.js"

return sbx.agent {
  name = "pi",
  version = "0.84.2",
  apis = { "chat", "responses", "messages" },
  supports = { "skills" },
  needs_model = true,
  install = {
    dockerfile = "../dockerfiles/agent-pi.Dockerfile",
    context = {
      runtimes = "../agents/runtimes",
      ["package.json"] = "../agents/pi/package.json",
      ["package-lock.json"] = "../agents/pi/package-lock.json",
    },
    folder = FOLDER,
    check = { NODE, PI, "--version" },
  },

  options = {
    pi_extension = {
      help = "An extension for Pi to load: a file, or a folder with an index.ts.",
      type = "list",
      names_files = true,
    },
  },

  prepare = setup.check_window,

  work = function(turn, box)
    if turn.number == 1 then
      local arguments, env = setup.prepare(turn, box)
      local process = turn:spawn({ NODE, PI, table.unpack(arguments) }, { env = env })
      turn.state.session = Session.new(process)
    end
    if not turn.state.session:prompt(turn) then
      return "agent_failed"
    end
  end,

  abort = function(turn)
    if turn.state.session then
      turn.state.session:send { type = "abort" }
    end
  end,
}
