-- The model answers a building brief with one Python script that prints Minecraft blocks. The build
-- passes if every block is valid and its geometry is what the brief asks for.
local briefs = require "mc-arena.briefs"
local extract = require "mc-arena.extract"
local keep = require "mc-arena.keep"
local output = require "mc-arena.output"
local sbx = require "sbx"
local script = require "mc-arena.script"
local verdict = require "mc-arena.verdict"

return sbx.suite {
  name = "mc-arena",
  description = "Minecraft builds from a brief, checked for validity and for their geometry.",
  limits = { pids = 64, memory = "512m", cpus = 1, time = "15m" },
  asks_for = "reply",

  options = {
    image = { help = "A ready image with uv and Python 3.11 or later, in place of building one." },
    script_timeout = { help = "How long a script may run.", type = "duration", default = "60s" },
  },

  tasks = briefs.load,

  image = function(_, options)
    return options.image and { from = options.image }
      or { dockerfile = "../dockerfiles/mc-arena.Dockerfile" }
  end,

  run = function(task, trial)
    script.check_image(trial)
    return trial:ask { prompt = task.prompt, reference = task.reference }
  end,

  grade = function(task, reply, trial)
    local source, printed, reading, fault
    source, fault = extract.script(reply)
    if source then
      printed, fault = script.run(source, trial)
    end
    if printed then
      reading, fault = output.read(printed)
    end
    local result = fault and verdict.of_fault(task, fault)
      or verdict.of_build(task, assert(reading))
    keep.files(trial, source, reading and reading.build, result.details)
    return result
  end,
}
