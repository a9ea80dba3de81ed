-- Measures sbx-lua beside the docker program, in one run: ./dev bench
local sandbox = require "sbx.sandbox"
local sbx = require "sbx"

local IMAGE = { from = "debian:bookworm-20250520-slim" }
local ROUNDS, EXECS_PER_ROUND = 40, 50
local ENVIRONMENTS = 15
local CONFIG = '{"base_url": "http://proxy/v1"}'

local function median(samples)
  table.sort(samples)
  return samples[(#samples + 1) // 2]
end

local function timed(action, ...)
  local started = sbx.now()
  action(...)
  return sbx.now() - started
end

local function shell(command)
  local output <close> = assert(io.popen(command))
  return output:read "a"
end

local function report(name, format, ...)
  print(("%-44s" .. format):format(name, ...))
end

-- The two take turns, so that both meet the same noise.
local function compare_exec(box)
  local ours, theirs = {}, {}
  for _ = 1, ROUNDS do
    theirs[#theirs + 1] = timed(function()
      assert(os.execute(("exec docker exec %s true"):format(box.name)))
    end)
    for _ = 1, EXECS_PER_ROUND do
      ours[#ours + 1] = timed(function()
        assert(box:exec({ "true" }).ok)
      end)
    end
  end
  report("true, by docker exec", "%8.2f ms", median(theirs) * 1000)
  report(
    "true, by box:exec",
    "%8.2f ms   %.0f times faster",
    median(ours) * 1000,
    median(theirs) / median(ours)
  )
end

local function compare_capture(box)
  local theirs = timed(function()
    assert(os.execute(("docker exec %s head -c 2G /dev/zero > /dev/null"):format(box.name)))
  end)
  local ours = timed(function()
    assert(box:exec("head -c 2G /dev/zero").stdout_bytes == 2 << 30)
  end)
  local peak = assert(sbx.fs.read "/proc/self/status"):match "VmHWM:%s*(%d+)"
  report("2 GiB of output, by docker exec", "%8.2f s", theirs)
  report("2 GiB of output, by box:exec", "%8.2f s    %.1f times faster", ours, theirs / ours)
  report("the host's peak resident memory so far", "%8.1f MB", peak * 1024 / 1e6)
end

local function docker(...)
  local result = sbx.host.exec({ "docker", ... }, { stdin = CONFIG })
  assert(result.ok, result.stderr)
end

-- The proxy only sleeps, so this leaves out the time that a real one takes to start.
local function environment_by_docker(image)
  local network = "bench-" .. sbx.uuid()
  local proxy, agent = network .. "-proxy", network .. "-agent"
  docker("network", "create", "--internal", network)
  docker("run", "--detach", "--name", proxy, image.id, "sleep", "600")
  docker("network", "connect", network, proxy)
  docker("run", "--detach", "--name", agent, "--network", network, image.id, "sleep", "600")
  docker("exec", "--interactive", agent, "tee", "/tmp/config.json")
  docker("rm", "--force", agent)
  docker("rm", "--force", proxy)
  docker("network", "rm", network)
end

local function environment_by_sandbox(image)
  local box <close> = sbx.sandbox { image = image }
  sandbox.listen(box)
  assert(box:write("/tmp/config.json", CONFIG))
end

local function compare_environments(image)
  local ours, theirs = {}, {}
  for round = 1, ENVIRONMENTS do
    theirs[round] = timed(environment_by_docker, image)
    ours[round] = timed(environment_by_sandbox, image)
  end
  report("an agent's environment, by docker", "%8.0f ms", median(theirs) * 1000)
  report(
    "an agent's environment, by sbx.sandbox",
    "%8.0f ms   %.1f times faster",
    median(ours) * 1000,
    median(theirs) / median(ours)
  )
end

local function measure_sigkill()
  local label = "bench=" .. sbx.uuid()
  local source = [[
    local sbx = require "sbx"
    local boxes = sbx.parallel({ 1, 2, 3, 4, 5 }, 5, function()
      local box = sbx.sandbox { image = { from = %q }, labels = { bench = %q } }
      box:spawn "sleep 600 & while :; do :; done"
      box:exec "true"
      return box
    end)
    os.execute "kill -KILL $PPID"]]
  local folder <close> = sbx.fs.temporary_folder()
  sbx.fs.write(folder.path .. "/doomed.lua", source:format(IMAGE.from, label:match "=(.*)"))
  assert(sbx.host.exec({ arg[-1], folder.path .. "/doomed.lua" }).code == 128 + 9)
  local seconds = timed(function()
    repeat
      local left = shell("docker ps --all --quiet --filter label=" .. label)
    until left == ""
  end)
  report("five busy containers gone after SIGKILL", "%8.2f s", seconds)
end

local box <close> = sbx.sandbox { image = IMAGE }
compare_exec(box)
compare_capture(box)
compare_environments(sbx.image(IMAGE))
measure_sigkill()
