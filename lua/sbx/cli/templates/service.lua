-- What `sbx-lua new --template service` writes: a suite that grades a server while it runs.
local SUITE = [=[
-- The agent puts nginx in front of a second sandbox, and is graded while both are running.
local sbx = require "sbx"

local TASKS = {
  { id = "whole-site", port = 80, prefix = "/" },
  { id = "under-a-prefix", port = 8000, prefix = "/shop/" },
}

local PROMPT = [[
An application is running on another machine, at http://app:8080/. Set up nginx here as a reverse
proxy, so that http://localhost:%d%sPAGE serves the application's /PAGE. Leave nginx running.]]

local SITE = "server { listen %d; location %s { proxy_pass http://app:8080/; } }"

-- A service has the suite's image and limits unless it names others. The agent can connect to it,
-- but cannot run commands in it or read its files.
local APP = {
  entrypoint = { "busybox", "httpd", "-f", "-p", "8080", "-h", "/srv" },
  healthcheck = "curl --silent http://localhost:8080/",
}

-- Asks for a page that did not exist while the agent worked, so that no copy of the site can pass.
local function verify(task, box)
  local page, content = sbx.uuid() .. ".txt", sbx.uuid()
  box.services.app:write("/srv/" .. page, content)
  local url = ("http://localhost:%d%s%s"):format(task.port, task.prefix, page)
  local answer = box:exec({ "curl", "--silent", "--include", url }, { timeout = 10 })
  if not answer.ok then
    return { score = 0, reason = "no_answer", feedback = "Nothing answers at " .. url }
  elseif not answer.stdout:find "\nServer: nginx" then
    return { score = 0, reason = "not_nginx", feedback = "It is not nginx that answers." }
  elseif not answer.stdout:find(content, 1, true) then
    return { score = 0, reason = "wrong_page", feedback = url .. " is not the application's page." }
  end
  return { score = 1 }
end

return sbx.suite {
  name = "{NAME}",
  image = { dockerfile = "{NAME}/Dockerfile" },
  limits = { pids = 256, memory = "256m", cpus = 0.5, time = "10m" },
  asks_for = "work",

  tasks = function()
    return TASKS
  end,

  run = function(task, trial)
    -- Root needs its capabilities to start nginx, whose workers run as another user.
    local machine <close> = trial:workspace { capabilities = "container", services = { app = APP } }
    return trial:solve(machine, {
      prompt = PROMPT:format(task.port, task.prefix),
      reference = function()
        machine:write("/etc/nginx/sites-enabled/default", SITE:format(task.port, task.prefix))
        machine:exec "nginx"
      end,
      -- Runs once the agent has stopped. What it started in the background is still running.
      verify = function(box)
        return verify(task, box)
      end,
    })
  end,
}
]=]

local DOCKERFILE = [[
# What the agent's sandbox and the application's both get.
FROM debian:bookworm-20250520-slim

# To have the agent install nginx itself, leave it out here, and give trial:workspace
# network = { allow = { "*.debian.org" } }.
RUN apt-get update && apt-get install --yes --no-install-recommends busybox curl nginx procps

WORKDIR /root
]]

---@type sbx.Template
return { suite = SUITE, dockerfile = DOCKERFILE, first_task = "whole-site" }
