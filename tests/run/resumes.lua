-- A suite that a spec can steer, and ways to look at its runs, for the specs of --resume.
local assert = require "luassert"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local resumes = {}

-- Each trial notes itself in the file `ran`. A file named err-ID or hang-ID makes it do that.
resumes.STEERED = runs.tasks { "a", "b", "c" }
  .. [[
  options = { level = { default = 1 }, tidy = { default = true } },
  run = function(task, trial)
    assert(io.open("ran", "a")):write(task.id):close()
    if sbx.fs.kind("hang-" .. task.id) then
      trial:save("partial", "work")
      sbx.log "hanging"
      sbx.sleep(600)
    end
    assert(not sbx.fs.kind("err-" .. task.id), "boom")
    return { score = task.id == "c" and 0 or 1, details = { trial.options, trial.limits } }
  end,]]

function resumes.beside(run, name)
  return run.folder.path .. "/" .. name
end

function resumes.ran(run)
  return sbx.fs.read(resumes.beside(run, "ran"))
end

-- A run in which b has erred, and would not again.
function resumes.erred_run(arguments, options)
  options = options or {}
  options.files = options.files or {}
  options.files["err-b"] = ""
  local run = runs.of(runs.quiz(resumes.STEERED), { "-j1", table.unpack(arguments or {}) }, options)
  assert.equal(1, run.code, run.stderr)
  sbx.fs.remove(resumes.beside(run, "err-b"))
  return run
end

function resumes.assert_refused(run, arguments, message, options)
  local before = sbx.fs.tree(run.path):hash()
  run:resume(arguments, options)
  assert.equal(2, run.code, run.stderr)
  support.assert_contains(run.stderr, message)
  assert.equal(before, sbx.fs.tree(run.path):hash())
end

function resumes.rewrite(run, name, change)
  sbx.fs.write(run.path .. "/" .. name, (change(run:read(name))))
end

return resumes
