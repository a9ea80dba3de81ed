-- What the conformance suite cannot see of Podman. CTest points DOCKER_HOST at it.
local docker = require "support.docker"
local sbx = require "sbx"
local support = require "support"

describe("Podman", function()
  it("is the engine under test", function()
    local server = docker.run("version", "--format", "{{(index .Server.Components 0).Name}}")
    assert.same({ "Podman Engine" }, server)
  end)

  it("runs and keeps nothing after SIGKILL of the host", function()
    local mark = sbx.uuid()
    local source = [[
      local boxes = sbx.parallel({ 1, 2, 3 }, 3, function()
        local box = sbx.sandbox { image = BASE, labels = { test = %q } }
        box:spawn "sleep 600 & while :; do :; done"
        box:exec "true"
        return box
      end)
      sbx.log "ready"
      sbx.sleep(600)]]
    local folder <close> =
      support.folder { ["script.lua"] = support.with_preamble(source:format(mark)) }
    local host <close> = support.background { support.PROGRAM, folder.path .. "/script.lua" }
    host:await "^ready"
    local guests = {}
    for position, name in ipairs(docker.containers("test=" .. mark)) do
      guests[position] = ("/proc/%d"):format(docker.inspect(name).State.Pid)
      assert.equal("folder", sbx.fs.kind(guests[position]))
    end
    assert.equal(3, #guests)

    host:signal "KILL"
    for _, guest in ipairs(guests) do
      support.eventually(function()
        return not sbx.fs.kind(guest)
      end)
    end
    support.eventually(function()
      return #docker.containers("test=" .. mark) == 0
    end)
  end)

  for _, command in ipairs { { "kill" }, { "stop", "-t", "0" }, { "rm", "--force" } } do
    it(("does not blame the model for someone's `%s`"):format(command[1]), function()
      local box <close> = sbx.sandbox {
        image = support.BASE,
        limits = { memory = "64m" },
        tmpfs = { ["/ram"] = "256m" },
      }
      assert.is_true(box:exec("head -c 40M /dev/zero > /ram/file").ok)
      assert.is_true(box:exec("rm /ram/file").ok)
      local argv = { "docker", table.unpack(command) }
      table.insert(argv, box.name)
      -- Podman may remove the container before it has answered for having stopped it.
      local ending = sbx.host.exec(argv)
      assert(ending.ok or ending.stderr:find "no such container", ending.stderr)
      local failure = support.raised(box.exec, box, "true")
      assert.same({ "sandbox_lost", "infrastructure" }, { failure.code, failure.blame })
    end)
  end
end)
