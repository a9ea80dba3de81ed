-- The provider on a stand-in, as the specs of this folder use it.
local daytona = require "support.daytona"
local platform = require "sbx.remote.daytona"
local support = require "support"

local account = {}

account.IMAGE = {
  name = "sbx-worker-0123456789abcdef",
  dockerfile = "FROM " .. support.BASE.from .. "\n",
  size = { cpus = 1.5, memory = 3 << 29, disk = 10 << 30 },
}

-- Opens the provider with the stand-in's variables, and `more`, as its whole environment.
function account.open(service, more, flags)
  local getenv = os.getenv
  rawset(os, "getenv", function(name)
    return (more or {})[name] or service.env[name]
  end)
  local opened, provider = pcall(platform.open, flags or {})
  rawset(os, "getenv", getenv)
  return opened and provider or error(provider, 0)
end

-- A stand-in for a <close> variable, and a provider that has provisioned IMAGE there.
function account.provisioned(options, more)
  local service = daytona.serve(options)
  account.open(service):provision(account.IMAGE, false)
  return service, account.open(service, more)
end

-- Workers that run a script, with their number as $1.
function account.crew(script, fields)
  local crew = {
    run = "brave-otter",
    numbers = { 1 },
    command = { "sh", "-c", script, "sh" },
    image = account.IMAGE,
    secrets = {},
    ttl = 3600,
    keep = false,
  }
  for name, value in pairs(fields or {}) do
    crew[name] = value
  end
  return crew
end

function account.await_none(service)
  support.eventually(function()
    return #service:sandboxes() == 0
  end)
end

return account
