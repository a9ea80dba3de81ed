-- Looks at the Docker engine from outside, through the docker program.
local sbx = require "sbx"
local support = require "support"

local docker = {}

-- The lines that the docker program prints.
function docker.run(...)
  local result = sbx.host.exec { "docker", ... }
  assert(result.ok, result.stderr)
  local lines = {}
  for line in result.stdout:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  return lines
end

function docker.inspect(name)
  return sbx.json.decode(table.concat(docker.run("inspect", name)))[1]
end

-- The names of the containers with that label, running or not.
function docker.containers(label)
  return docker.run("ps", "--all", "--filter", "label=" .. label, "--format", "{{.Names}}")
end

function docker.has_image(name)
  return sbx.host.exec({ "docker", "image", "inspect", name }).ok
end

-- A parent cannot go before its children, so this takes several rounds.
function docker.remove_images(label)
  support.eventually(function()
    local images = docker.run("images", "--all", "--quiet", "--filter", "label=" .. label)
    return #images == 0 or sbx.host.exec({ "docker", "rmi", "--force", table.unpack(images) }).ok
  end)
end

function docker.socket()
  local address = docker.run("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")[1]
  return (assert(address:match "^unix://(.*)", "the tests need an engine on a Unix socket"))
end

-- The real engine behind engine_proxy.py, for a <close> variable. `env` points sbx-lua at it.
function docker.proxy(settings)
  local folder = support.folder()
  settings.engine, settings.log = docker.socket(), folder.path .. "/log"
  settings.listen = settings.listen or folder.path .. "/socket"
  local server = support.background {
    support.PYTHON,
    "tests/support/engine_proxy.py",
    sbx.json.encode(settings),
  }
  local address = server:await "^listening on (.*)"
  local proxy = { address = address, env = { DOCKER_HOST = address } }
  function proxy.requests()
    return sbx.fs.read(settings.log) or ""
  end
  return setmetatable(proxy, {
    __close = function()
      server:__close()
      sbx.fs.remove(folder.path)
    end,
  })
end

-- Serves by the folder's registry.yml. Its log is drained, since a full pipe would stop it.
function docker.registry(folder)
  local serve = "exec docker-registry serve registry.yml &> >(grep -m1 listening; cat >/dev/null)"
  local server = support.background({ "bash", "-c", serve }, { cwd = folder })
  server.address = server:await "listening on (127[%d.:]+)"
  return server
end

return docker
