-- Runs whose images must be built or pulled.
local docker = require "support.docker"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

describe("a run's images", function()
  local function recipe(instruction)
    return ("FROM %s\nLABEL test=%s\n%s\n"):format(support.BASE.from, sbx.uuid(), instruction)
  end

  it("are built once if the build fails, and every trial is an error", function()
    local files = { Broken = recipe "RUN echo no such $((6 * 7)) && false" }
    local suite = runs.chore(runs.tasks { "a", "b" } .. 'image = { dockerfile = "Broken" },')
    local run <close> = runs.of(suite, { "--attempts=2", "-j2", "--ephemeral" }, { files = files })
    assert.same({ a = "error: build_failed", b = "error: build_failed" }, run:outcomes())
    assert.same({ 1, 4 }, { run.code, run:json("summary.json").rows[1].error })
    assert.equal(1, select(2, run.stderr:gsub("Building an image", "")))
    contains(run.stderr, "no such 42")
  end)

  it("are asked for once if they cannot be pulled", function()
    local suite = runs.chore 'image = { from = "127.0.0.1:1/nothing" },'
    local run <close> = runs.of(suite, { "--attempts=3" })
    assert.same({ 1, 3 }, { run.code, run:json("summary.json").rows[1].error })
    assert.equal(1, select(2, run.stderr:gsub("Pulling ", "")))
    local result, row = run:results()[1], run:json("summary.json").rows[1]
    assert.same({ "error", sbx.json.null, 0 }, { result.outcome, result.score, row.coverage })
    assert.matches("coverage.*0%.0%%", run.stdout)
  end)

  it("go after their last trial under --ephemeral", function()
    local files = { a = recipe "", b = recipe "" }
    local suite = runs.chore(runs.tasks { "a", "b" } .. [[
      image = function(task) return { dockerfile = task.id } end,
      run = function(task, trial)
        local _ <close> = trial:workspace()
        local present = {}
        for position, image in ipairs(sbx.json.decode(sbx.fs.read "out/run.json").images) do
          present[position] = sbx.host.exec({ "docker", "image", "inspect", image.id }).ok
        end
        return { score = 1, details = present }
      end,]])
    local run <close> = runs.of(suite, { "--ephemeral", "--attempts=2", "-j1" }, { files = files })
    local present = {}
    for position, result in ipairs(run:results()) do
      present[position] = result.details
    end
    assert.same({ { true }, { true }, { false, true }, { false, true } }, present)
    assert.is_false(docker.has_image(run:json("run.json").images[2].id))
    assert.equal(0, run.code)
  end)
end)
