-- A stand-in for Daytona on loopback, whose sandboxes really run commands. It checks each request
-- and each reply against Daytona's OpenAPI files.
--
--   local service <close> = daytona.serve()
--   service:fail { request = "POST /api/sandbox$", nth = 2, status = 503 }
--   support.sbx_lua({ "remote", "status", "--on", "daytona" }, { env = service.env })
local core = require "sbx.core"
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

local daytona = {}

daytona.KEY = "dtn_key_of_the_stand_in"
daytona.WORKER_KEY = "dtn_key_that_can_only_delete"

local engine_socket

-- In namespaces of its own, a light stand-in can mount without root, and leaves nothing behind.
-- The shell is process 1 there, and collects the orphans that would keep a sandbox from ending.
local function command_line(is_faithful)
  local way_in = [[unshare --map-root-user --mount-proc --pid --kill-child sh -c '"$@"; :' -]]
  if is_faithful then
    way_in = '$([ "$(id -u)" = 0 ] || echo sudo --non-interactive --preserve-env=DOCKER_HOST)'
  end
  local server = support.ROOT .. "/tests/support/daytona/server.py"
  return { "sh", "-c", "exec " .. way_in .. ' "$0" -B "$1"', support.PYTHON, server }
end

local Service = {}
Service.__index = Service

-- Starts it, for a <close> variable that stops all that it started and raises for any violation.
-- It has `env` for support.sbx_lua, `url`, and `vault`, the folder behind the default volume, which
-- a test may edit.
--
-- A sandbox has this machine's programs, a /tmp of its own and the tests' engine. Options:
--   env       more variables for each sandbox
--   faithful  snapshots are built, and a sandbox is a container that can start its own engine
--   images    those that a faithful worker's engine has from the start
-- These can be changed later, with `set`:
--   lag       0: seconds by which the list of sandboxes is behind
--   page      200: the most sandboxes on a page
--   quota     the most sandboxes at once
--   builds    how the next builds go: a list of "succeeds", "fails" and "stalls"
--   workers   what befalls workers, by their number as text: "fails" or "stalls" as it starts,
--             "sticks" there and cannot be removed, or "has no engine"
--   toolbox   the URL that it gives for toolboxes (only with `set`)
function daytona.serve(options)
  engine_socket = engine_socket or docker.socket()
  local settings = {
    key = daytona.KEY,
    worker_key = daytona.WORKER_KEY,
    program = support.PLAIN_BUILD .. "/sbx-lua",
    engine = engine_socket,
    cache = assert(core.cache_folder()),
    env = {},
    faithful = false,
    images = sbx.json.array(),
    lag = 0,
    page = 200,
    quota = 1000,
    builds = sbx.json.array(),
    workers = {},
  }
  for name, value in pairs(options or {}) do
    assert(settings[name] ~= nil, "no such option: " .. name)
    settings[name] = value
  end
  settings.default_image = settings.faithful and sbx.image(support.BASE).name or nil

  local folder = support.folder { ["settings.json"] = sbx.json.encode(settings) }
  local vault = folder.path .. "/volumes/sbx-vault"
  for _, path in ipairs { vault, folder.path .. "/staging", settings.cache } do
    sbx.fs.make_folder(path)
  end
  local server = support.background(command_line(settings.faithful), { cwd = folder.path })
  local origin = "http://127.0.0.1:" .. server:await "^port (%d+)"
  return setmetatable({
    env = {
      DAYTONA_API_URL = origin .. "/api",
      DAYTONA_API_KEY = daytona.KEY,
      DAYTONA_ORGANIZATION_ID = "",
      DAYTONA_TARGET = "",
      SBX_DAYTONA_WORKER_KEY = "",
      SBX_DAYTONA_LAG = tostring(settings.lag + 0.05),
      SBX_DAYTONA_PATIENCE = "",
    },
    origin = origin,
    url = origin .. "/api",
    vault = vault,
    folder = folder,
    server = server,
  }, Service)
end

local function ask(self, name, arguments)
  local body = sbx.json.encode(arguments or {})
  local response =
    assert(sbx.http.request { url = self.origin .. "/control/" .. name, body = body })
  assert(response.status == 200, response.body)
  return sbx.json.decode(response.body).result
end

function Service:set(settings)
  ask(self, "set", settings)
end

-- Spoils requests from now on. Fields:
--   request   a Python pattern for "METHOD /path", where a path starts /api or /toolbox/ID
--   nth       1: the first such request to spoil
--   times     1: how many in a row
--   status    with `headers`, and a `message` or a whole `body`; without one, the connection breaks
--   hangs     there is no answer until the client gives up
--   late      the request is carried out first
function Service:fail(fault)
  ask(self, "fail", fault)
end

-- Those so far, each as { method, path, query, headers, body, at }. With a Lua pattern, only those
-- whose "METHOD /path" matches.
function Service:requests(pattern)
  local matches = {}
  for _, request in ipairs(ask(self, "requests")) do
    if (request.method .. " " .. request.path):find(pattern or "") then
      table.insert(matches, request)
    end
  end
  return matches
end

-- The live ones, oldest first, each as { id, name, state, labels, cpu, memory, disk, folder }. Its
-- /tmp is in its folder. The labels are sbx.role ("worker" or "helper"), sbx.run and sbx.worker.
function Service:sandboxes(role)
  local matches = {}
  for _, sandbox in ipairs(ask(self, "sandboxes")) do
    if not role or sandbox.labels["sbx.role"] == role then
      table.insert(matches, sandbox)
    end
  end
  return matches
end

-- What the workers' commands have printed, whether they are live or gone.
function Service:logs()
  return ask(self, "logs")
end

-- By name.
function Service:snapshots()
  return ask(self, "snapshots")
end

function Service:set_snapshot(name, state)
  ask(self, "set_snapshot", { name = name, state = state })
end

-- A sandbox vanishes.
function Service:kill(id)
  ask(self, "kill", { id = id })
end

-- The live sandboxes come so much nearer to the end of their time to live.
function Service:skip(seconds)
  ask(self, "skip", { seconds = seconds })
end

-- Those so far, which then no longer fail the test.
function Service:violations()
  return ask(self, "violations")
end

function Service:__close()
  local _ <close> = self.folder
  local violations = ask(self, "close")
  -- It ends when nobody reads its output.
  self.server.output:close()
  assert(#violations == 0, table.concat(violations, "\n"))
end

return daytona
