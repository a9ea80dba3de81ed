-- The CLI way: one docker process for each step, under a sandbox's default limits.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local defer = require("sbx.util.concurrent").defer
local sbx = require "sbx"
local work = require "work"

local IMAGE = os.getenv "BENCH_IMAGE"
local LIMITS = { "--pids-limit=256", "--memory=2g", "--cpus=1", "--cap-drop=ALL" }

local function docker(...)
  return work.run { "docker", ... }
end

local function write(container, path, bytes)
  work.run({ "docker", "exec", "--interactive", container, "tee", path }, { stdin = bytes })
end

-- After Ctrl-C every call of sbx that waits fails, and only os.execute can clean up.
local function finally(...)
  local words = { ... }
  return defer(function()
    local _ = pcall(docker, table.unpack(words))
      or assert(os.execute("exec docker >/dev/null " .. table.concat(words, " ")))
  end)
end

-- Returns its name, and for a <close> variable its removal.
local function start(network)
  local name = "sbx-bench-" .. sbx.uuid()
  local argv = { "docker", "run", "--detach", "--name", name, "--network", network }
  table.move(LIMITS, 1, #LIMITS, #argv + 1, argv)
  work.run(table.move({ IMAGE, "sleep", "600" }, 1, 3, #argv + 1, argv))
  return name, finally("rm", "--force", name)
end

local function throwaway_script()
  local container, _ <close> = start "none"
  write(container, "/tmp/script.sh", work.SCRIPT)
  assert(docker("exec", container, "sh", "/tmp/script.sh") == "hello\n")
end

local function serve_scripts(width)
  work.serve(function()
    local all = work.timed(sbx.parallel, work.numbers(work.SCRIPTS), width, throwaway_script)
    return { seconds = all.seconds / work.SCRIPTS }
  end)
end

local works = {}

function works.exec()
  local container, _ <close> = start "none"
  work.serve_timed(function()
    docker("exec", container, "true")
  end)
end

function works.script()
  work.serve_timed(throwaway_script)
end

function works.many()
  serve_scripts(1)
end

function works.many_at_once()
  serve_scripts(tonumber(docker("info", "--format", "{{.NCPU}}")))
end

function works.output()
  local container, _ <close> = start "none"
  work.serve_timed(function()
    work.run { "sh", "-c", ("exec docker exec %s %s >/dev/null"):format(container, work.FLOOD) }
  end)
end

function works.files()
  local container, _ <close> = start "none"
  work.serve_copies(function(from, inside, to)
    docker("cp", from, container .. ":" .. inside)
    docker("cp", container .. ":" .. inside, to)
  end)
end

-- The proxy only sleeps, so this leaves out the time that a real one takes to start.
function works.environment()
  work.serve_timed(function()
    local network = "sbx-bench-" .. sbx.uuid()
    docker("network", "create", "--internal", network)
    local _ <close> = finally("network", "rm", network)
    local proxy, _ <close> = start "bridge"
    docker("network", "connect", network, proxy)
    local agent, _ <close> = start(network)
    write(agent, "/tmp/config.json", work.CONFIG)
  end)
end

function works.snapshot()
  local container, _ <close> = start "none"
  docker("exec", container, "sh", "-c", work.NEW_FILES)
  work.serve(function()
    local started, copy = sbx.now(), "sbx-bench-" .. sbx.uuid()
    local image = docker("commit", container):match "%S+"
    local _ <close> = finally("rmi", "--no-prune", image)
    local argv = { "docker", "run", "--name", copy, "--network", "none", table.unpack(LIMITS) }
    table.insert(argv, image)
    local _ <close> = finally("rm", "--force", copy)
    work.run(table.move(work.HAS_NEW_FILES, 1, #work.HAS_NEW_FILES, #argv + 1, argv))
    return { seconds = sbx.now() - started }
  end)
end

works[arg[1]]()
