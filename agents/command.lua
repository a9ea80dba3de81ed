-- Any program that the suite's image has already, with the prompt on its stdin.
local sbx = require "sbx"

return sbx.agent {
  name = "command",
  options = { command = { help = "What to run, under sh -c.", required = true } },
  command = function(turn)
    return turn.options.command
  end,
}
