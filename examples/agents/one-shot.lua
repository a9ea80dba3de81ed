-- The least that an agent can be: the model sees the files' names, and writes one script.
local sbx = require "sbx"

local PROMPT = [[
%s

The current folder holds:
%s
Reply with one shell script that does the whole job, in a block fenced with ```sh.]]

return sbx.agent {
  name = "one-shot",

  work = function(turn, box)
    local files = box:exec("find . -type f -not -path './.git/*'", { max_output = 8000 }).stdout
    local reply, cut_off = turn:ask(PROMPT:format(turn.prompt, files))
    local script = sbx.reply.blocks(reply or "")[1]
    if script then
      local result = box:exec({ "sh" }, { stdin = script.code })
      turn:log(result.stdout .. result.stderr)
    end
    return cut_off
  end,
}
