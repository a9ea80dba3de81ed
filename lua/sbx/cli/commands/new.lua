-- sbx-lua new: writes a small suite that passes `check`, to be changed into one's own.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local flags = require "sbx.cli.flags"
local fs = require "sbx.host.fs"
local suites = require "sbx.suite"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local COMMAND = {
  usage = "new NAME [flags]",
  description = "Writes a small working suite: NAME.lua, and NAME/Dockerfile for its image. "
    .. "NAME may start with a folder. Nothing is overwritten.",
  most_words = 1,
  needs_word = "give one name, as in: sbx-lua new my-suite",
  {
    "--template NAME",
    "script grades a file in a fresh sandbox; service grades a server while it runs.",
    validate.one_of { "script", "service" },
    default = "script",
  },
}

---@class sbx.Template
---@field suite string with {NAME} for its name
---@field dockerfile string
---@field first_task string

local NEXT_STEPS = [[
Wrote {PATH}.lua and {PATH}/Dockerfile. Next:

  {PROGRAM} check {SCRIPT}
  {PROGRAM} shell {SCRIPT} --task {TASK}
  {PROGRAM} {SCRIPT} --model NAME --base-url URL]]

---@param path string
---@param content string
local function write(path, content)
  local written, message = core.write_file(path, content, {})
  if not written then
    errors.usage("%s", message)
  end
end

return flags.command(COMMAND, function(given, program)
  local path = given[1]:gsub("%.lua$", "")
  local name = validate.value(path:match "[^/]*$", suites.NAME, "the suite's name", errors.usage)
  for _, taken in ipairs { path .. ".lua", path } do
    if fs.kind(taken) then
      errors.usage("%s exists already; choose another name", taken)
    end
  end
  local template = require("sbx.cli.templates." .. given.template) ---@type sbx.Template
  write(path .. "/Dockerfile", template.dockerfile)
  write(path .. ".lua", (template.suite:gsub("{NAME}", name)))
  local words = {
    PATH = path,
    PROGRAM = text.shell_word(program),
    SCRIPT = text.shell_word(path .. ".lua"),
    TASK = template.first_task,
  }
  print(text.printable((NEXT_STEPS:gsub("{(%u+)}", words))))
  return 0
end)
