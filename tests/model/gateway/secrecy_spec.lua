-- The key stays with the host, and nothing but the sandbox can reach the gateway.
local docker = require "support.docker"
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"
local support = require "support"

local contains, lacks = support.assert_contains, support.assert_lacks

-- The inodes of the sockets that listen in this process's network namespace.
local function listening_sockets()
  local inodes = {}
  for _, name in ipairs { "tcp", "tcp6" } do
    local table_text = sbx.fs.read("/proc/net/" .. name) or ""
    for inode in table_text:gmatch ": %S+ %S+ 0A %S+ %S+ %S+ +%d+ +%d+ (%d+)" do
      inodes[inode] = true
    end
  end
  for inode in assert(sbx.fs.read "/proc/net/unix"):gmatch " 00010000 %x+ %x+ +(%d+)" do
    inodes[inode] = true
  end
  return inodes
end

local function count_listeners(pid)
  local listening, count = listening_sockets(), 0
  local descriptors = sbx.host.exec({ "ls", "-l", ("/proc/%s/fd"):format(pid) }).stdout
  contains(descriptors, "socket:")
  for inode in descriptors:gmatch "socket:%[(%d+)%]" do
    count = count + (listening[inode] and 1 or 0)
  end
  return count
end

describe("the key", function()
  -- The script is saved in the trajectory and is an argument of bash, so it must not hold what it
  -- looks for. It prints where it finds anything of the secrets' form.
  local SEARCH = [[
    stream first > /dev/null
    form='sk-(real|decoy)-[0-9a-f-]{36}'
    echo "$DECOY" > /var/tmp/decoy
    env | grep -Eo "$form" | cut -d- -f2 | sed 's/^/environment /'
    cat /proc/[0-9]*/{environ,cmdline} | grep -Eao "$form" | cut -d- -f2 | sed 's/^/proc /'
    LC_ALL=C grep -Eraoh -D skip --exclude-dir={proc,sys} "$form" / | cut -d- -f2 | sed 's/^/disk /'
    echo searched
    stream second > /dev/null && solve]]

  it("is not in the sandbox, the engine's record or the run folder, where a decoy is", function()
    local key, decoy = "sk-real-" .. sbx.uuid(), "sk-decoy-" .. sbx.uuid()
    local endpoint <close> = model.serve({ model.says "Hi.", model.holds "Hi." }, { key = key })
    local run <close> = probe.start(
      endpoint,
      { a = SEARCH },
      { "--decoy=" .. decoy },
      { env = { OPENAI_API_KEY = key } }
    )
    run:await("a", "searched")
    local record = sbx.json.encode(docker.inspect(run:json_of("a", "whereabouts.json").sandbox))
    sbx.fs.write(endpoint.release, "")
    assert.same({ a = "pass" }, run:finish():outcomes())

    local found = {}
    for line in run:text_of("a", "agent.log"):gmatch "[^\n]+" do
      found[line] = true
    end
    assert.same({
      ["environment decoy"] = true,
      ["proc decoy"] = true,
      ["disk decoy"] = true,
      searched = true,
    }, found)
    for _, text in ipairs { record, run:everything() } do
      contains(text, decoy)
      lacks(text, key)
    end
  end)

  it("reaches no agent, file or screen, however the provider echoes it", function()
    local key = "sk-top/secret+0123456789"
    local escaped = key:gsub("/", "\\/")
    local endpoint <close> = model.serve({
      model.responds(500, "bad " .. key, { ["Retry-After"] = "0" }),
      model.responds(400, ('{"error":{"message":"plain %s"}}'):format(key)),
      model.responds(400, ('{"error":{"message":"escaped %s"}}'):format(escaped)),
      model.streams { { content = "streamed " .. key } },
      model.says("whole " .. key),
      model.responds(401, "denied " .. key),
    }, { key = key })
    -- Reversed, the key would get past whatever hides it in the logs.
    local script = [[
      { ask plain; ask escaped; stream streamed; ask whole; } | tee /tmp/seen
      perl -0777 -ne 'print scalar reverse' /tmp/seen
      ask denied]]
    local run <close> = probe.run(endpoint, { a = script }, {}, { env = { OPENAI_API_KEY = key } })
    assert.same({ a = "error: provider_denied" }, run:outcomes())
    for _, name in ipairs { "plain", "escaped", "streamed", "whole" } do
      contains(run:answers("a")[name].body, name .. " [key]")
    end
    local everything = run:everything()
    contains(everything, ("plain [key]"):reverse())
    lacks(everything, "secret")
    lacks(everything, ("secret"):reverse())
  end)
end)

describe("the gateway", function()
  it("listens on nothing of the host's, and needs no network", function()
    local endpoint <close> = model.serve { model.holds "Hi." }
    local run <close> = probe.start(endpoint, { a = "ls /sys/class/net; stream it" })
    run:await("a", "--> it 200")
    local whereabouts = run:json_of("a", "whereabouts.json")
    assert.equal(1, count_listeners(endpoint.pid))
    assert.equal(0, count_listeners(whereabouts.host))
    local settings = docker.inspect(whereabouts.sandbox)
    assert.same({ "none", {} }, { settings.HostConfig.NetworkMode, settings.NetworkSettings.Ports })
    sbx.fs.write(endpoint.release, "")
    assert.matches("^lo\n%-%->", run:finish():text_of("a", "agent.log"))
  end)
end)
