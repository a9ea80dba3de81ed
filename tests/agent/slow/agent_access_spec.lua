-- What an agent with its own login is given, and that nothing else is.
local docker = require "support.docker"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

describe("access to the user's machine", function()
  local LOOK = [[
    echo "login: ${MY_LOGIN:+set}"; echo "home: $(cat ~/.tool/session)"
    echo interfaces: $(ls /sys/class/net); echo "mounted: $(grep -c " $PWD " /proc/mounts)"]]
  local NONE = { login = "", home = "", interfaces = "lo", mounted = "0" }

  -- The grader looks about as the agent does.
  local SUITE = runs.chore(([[
    run = function(task, trial)
      local box <close> = trial:workspace { cwd = "/work" }
      return trial:solve(box, { prompt = "Look.", submit = function() return "" end })
    end,
    grade = function(_, _, trial)
      local grader <close> = trial:sandbox { cwd = "/work" }
      return { score = 1, details = { seen = grader:exec(%q).stdout } }
    end,]]):format(LOOK))

  local function sights(output)
    local seen = {}
    for name in pairs(NONE) do
      seen[name] = output:match(name .. ": ([^\n]*)")
    end
    return seen
  end

  -- Runs LOOK and then `command`, with a home that has a tool's folder in it.
  local function look(home, command, flags)
    sbx.tree({ [".tool/session"] = "signed in" }):save(home.path)
    local cache = os.getenv "XDG_CACHE_HOME" or os.getenv "HOME" .. "/.cache"
    local env = {
      HOME = home.path,
      XDG_CACHE_HOME = cache,
      DOCKER_HOST = "unix://" .. docker.socket(),
      MY_LOGIN = "login-0123456789",
    }
    local arguments =
      { "--agent=command", "--command", LOOK .. "\n" .. command, table.unpack(flags) }
    local run = runs.of(SUITE, arguments, { env = env })
    return run, run:result()
  end

  for kind, case in pairs {
    env = { flag = "--agent-env=MY_LOGIN", recorded = { "MY_LOGIN" }, sees = { login = "set" } },
    home = { flag = "--agent-home=.tool", recorded = { ".tool" }, sees = { home = "signed in" } },
    workspace = { flag = "--agent-workspace=kept", sees = { mounted = "1" } },
    network = { flag = "--agent-network", recorded = true, sees = { interfaces = "eth0 lo" } },
  } do
    it(("of the kind %s is that alone, on record, and not the grader's"):format(kind), function()
      local endpoint <close> = model.serve { model.says "Hi." }
      local home <close> = support.folder()
      local run <close>, result = look(home, "", endpoint:flags { case.flag })
      local seen = sights(run:read(result.folder .. "/agent.log"))
      for name, nothing in pairs(NONE) do
        assert.equal(case.sees[name] or nothing, seen[name], name)
      end
      assert.same(NONE, sights(result.details.seen))
      assert.is_false(result.metered)
      local recorded = run:json("run.json").agent.access[kind]
      if case.recorded then
        assert.same(case.recorded, recorded)
      else
        assert.matches("kept$", recorded)
      end
    end)
  end

  it("to a folder of the home lets the agent renew its login", function()
    local home <close> = support.folder()
    local flags = { "--agent-home=.tool", "--agent-network" }
    local _ <close> = look(home, "echo renewed > ~/.tool/session", flags)
    assert.equal("renewed\n", sbx.fs.read(home.path .. "/.tool/session"))
  end)
end)
