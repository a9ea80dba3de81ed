-- The local engine on machines that lack something. Each fault is injected in a namespace.
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local NO_CGROUPS = "mount -t tmpfs none /sys/fs/cgroup"

-- Runs the quiz as the root of new namespaces, in which `fault` has run.
local function run_after(fault, flags)
  local run = runs.within(support.folder { ["quiz.lua"] = runs.quiz() })
  local is_root = sbx.host.exec({ "id", "-u" }).stdout == "0\n"
  local argv = {
    "sh",
    "-ec",
    fault .. '; exec "$@"',
    "sh",
    support.PROGRAM,
    "quiz.lua",
    "--out=out",
    table.unpack(flags),
  }
  local unshare = is_root and { "unshare", "--mount" } or { "buildah", "unshare", "--" }
  local env = { XDG_CACHE_HOME = run.folder.path .. "/a cache, with: signs" }
  local result = sbx.host.exec(
    table.move(argv, 1, #argv, #unshare + 1, unshare),
    { cwd = run.folder.path, env = env, unset = { "DOCKER_HOST", "DOCKER_CONTEXT", "SBX_ENGINE" } }
  )
  run.code, run.stdout, run.stderr = result.code, result.stdout, result.stderr
  return run
end

describe("the local engine", function()
  it("is what auto takes where no Docker engine is named or listens", function()
    local no_docker = "export DOCKER_CONFIG=$PWD XDG_RUNTIME_DIR=$PWD; mount -t tmpfs none /run"
    local run <close> = run_after(no_docker, { "--allow-unenforced" })
    assert.equal(0, run.code, run.stderr)
    assert.equal("local", run:json("run.json").engine.name)
    assert.matches("^Linux %d", run:json("run.json").engine.version)
  end)

  it("refuses limits that it cannot enforce, and says how to mend that", function()
    local run <close> = run_after(NO_CGROUPS, { "--engine=local" })
    run:assert_refused(
      "cannot enforce a pids or memory or cpus limit",
      "as root",
      "--allow-unenforced"
    )
  end)

  it("runs without them if allowed, and records which did not hold", function()
    local run <close> = run_after(NO_CGROUPS, { "--engine=local", "--allow-unenforced" })
    assert.equal(0, run.code, run.stderr)
    assert.same({ "pids", "memory", "cpus" }, run:json("run.json").unenforced_limits)
    contains(run.stderr, "Warning: the memory limit is not enforced.")
  end)

  it("works with a cache from which no program may be run", function()
    local noexec = 'mkdir "$XDG_CACHE_HOME"; mount -t tmpfs -o noexec none "$XDG_CACHE_HOME"'
    local run <close> = run_after(noexec, { "--engine=local", "--allow-unenforced" })
    assert.equal(0, run.code, run.stderr)
  end)

  it("says that the machine forbids user namespaces", function()
    local fault = [[
      forbid='echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
      set -- unshare --map-root-user sh -c "$forbid" sh "$@"]]
    local run <close> = run_after(fault, { "--engine=local" })
    run:assert_refused "forbids user namespaces"
  end)
end)
