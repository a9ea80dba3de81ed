-- How each contestant's worker is started, and what they share: images, and files to copy.
local engine = require "sbx.sandbox.engine"
local sbx = require "sbx"
local work = require "workers.work"

local contestants = {}

local Field = {}
Field.__index = Field

local PEERS = { BenchKit = "benchkit", Inspect = "inspect", ["SWE-ReX"] = "swe_rex" }

function contestants.gather(program, folder)
  sbx.configure { engine = "docker" }
  local scratch, files = sbx.fs.temporary_folder(), {}
  for number = 1, work.FILES do
    files[("files/%d/%d.txt"):format(number % 10, number)] = ("%07d\n"):format(number):rep(128)
  end
  sbx.tree(files):save(scratch.path)
  return setmetatable({ program = program, folder = folder, scratch = scratch }, Field)
end

function Field.describe()
  local facts = engine.session().facts
  local processor = assert(sbx.fs.read "/proc/cpuinfo"):match "model name%s*: ([^\n]*)"
  local load = assert(sbx.fs.read "/proc/loadavg"):match "%S+"
  local setting = "%g cores (%s), Docker %s, load average %s at the start."
  return setting:format(facts.cpus, processor or "unnamed", facts.version, load)
end

local function provided(variable)
  return os.getenv(variable)
    or sbx.usage_error("this row needs ./dev bench, which sets %s", variable)
end

function Field:harbor_command(name, work_name)
  return {
    "env",
    "SBX_ENGINE=" .. (name:find ", local$" and "local" or "docker"),
    "BENCH_HARBOR=" .. provided("SBX_TEST_HARBOR_PYTHON"):gsub("python$", "harbor"),
    "HARBOR_TELEMETRY=0",
    "LITELLM_LOCAL_MODEL_COST_MAP=True",
    self.program,
    self.folder .. "/workers/harbor_tasks.lua",
    work_name,
  }
end

function Field:command(name, work_name, row_name)
  if row_name == "harbor" then
    return self:harbor_command(name, work_name)
  end
  local argv = {
    "env",
    "DOCKER_HOST=" .. engine.session().facts.address,
    "PATH=" .. os.getenv "PATH",
    "BENCH_FILES=" .. self.scratch.path .. "/files",
    "BENCH_IMAGE=" .. sbx.image(work.IMAGE).name,
  }
  local program, engine_name = self.program, name:match ", (%a+)$"
  if name:find "^15e1bcd" then
    program = os.getenv "SBX_BENCH_RELEASED"
      or sbx.usage_error "this row needs ./dev bench, in a clone that has commit 15e1bcd"
  end
  local rest
  if PEERS[name] then
    local prefix = os.getenv "SBX_BENCH_PEERS"
      or sbx.usage_error "SBX_BENCH_PEERS must name the peers' Python; ./dev bench installs it"
    local script = ("%s/peers/%s_worker.py"):format(self.folder, PEERS[name])
    local image =
      sbx.image { dockerfile = self.folder .. "/peers/Dockerfile", context = { "uv.sh" } }
    rest = { "BENCH_IMAGE=" .. image.name, prefix .. "/bin/python", "-B", script }
  elseif name == "this build" or name == "15e1bcd" then
    rest = { "python3", "-B", self.folder .. "/long_trials/worker.py", program }
  elseif row_name:find "_images$" then
    rest = { "SBX_ENGINE=local", program, self.folder .. "/workers/disk.lua" }
  elseif engine_name then
    rest = { "SBX_ENGINE=" .. engine_name:lower(), program, self.folder .. "/workers/sbx_lua.lua" }
  else
    rest = { self.program, self.folder .. "/workers/docker_program.lua" }
  end
  table.insert(rest, work_name)
  table.move(rest, 1, #rest, #argv + 1, argv)
  if name == "SWE-ReX" then
    -- It looks for its server on loopback.
    return { "sh", "-c", 'exec $SBX_TEST_BESIDE_DOCKER "$@"', "sh", table.unpack(argv) }
  end
  return argv
end

function Field:__close()
  local _ <close> = self.scratch
end

return contestants
