-- Services and allow-lists in a trial: what they are given, and what is recorded of them.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local MIB = 1 << 20

local function with_workspace(options, verify, fields)
  return runs.chore(([[%s
    run = function(task, trial)
      local box <close> = trial:workspace { %s }
      return trial:solve(box, {
        prompt = "Work.",
        reference = os.time,
        verify = function() %s return { score = 1 } end,
      })
    end,]]):format(fields or "", options, verify or ""))
end

local function entry_of(result, role, service)
  for _, entry in ipairs(result.sandboxes) do
    if entry.role == role and entry.service == service then
      return entry
    end
  end
  error("there is no such sandbox in " .. sbx.json.encode(result))
end

describe("a trial's services", function()
  it("have the suite's image and limits unless given others, and are on its record", function()
    local suite = with_workspace(
      'services = { db = {}, cache = { limits = { memory = "32m" }, capabilities = "container" } }',
      'box.services.cache:exec "tail /dev/zero"',
      'limits = { memory = "64m" },'
    )
    local run <close> = runs.of(suite)
    local result = run:result()
    local db, cache = entry_of(result, "workspace", "db"), entry_of(result, "workspace", "cache")
    assert.same({ 64 * MIB, "none" }, { db.limits.memory, db.capabilities })
    assert.same({ 32 * MIB, "container" }, { cache.limits.memory, cache.capabilities })
    assert.is_true(result.resources.services.hit_memory_limit)
    assert.is_false(result.resources.workspace.hit_memory_limit)
    contains(run:read(result.folder .. "/grader.log"), "cache$ sh -c tail /dev/zero\n")
    local shown = support.sbx_lua({ "report", run.path, "--task=a" }).stdout
    assert.matches("service cache capabilities:? +container", shown)
  end)

  it("make an error of a failure if one is lost, as does a lost workspace", function()
    local kill = [[local path = "/sys/fs/cgroup/**/" .. %s.name .. "/cgroup.procs"
      local script = 'shopt -s globstar; kill -KILL $(cat ' .. path .. ') || docker kill "$0"'
      assert(sbx.host.exec({ "bash", "-c", script, %s.name }).ok)
      do return { score = 0 } end]]
    for _, lost in ipairs { "box.services.db", "box" } do
      local run <close> = runs.of(with_workspace("services = { db = {} }", kill:format(lost, lost)))
      assert.same({ a = "error: sandbox_lost" }, run:outcomes())
    end
  end)

  it("leave word of an entry point that fails later", function()
    local service = [[{ command = "until [ -e /tmp/go ]; do sleep 0.01; done; echo oops; exit 3",
      healthcheck = "true" }]]
    local wait = [[box.services.db:exec "touch /tmp/go"
      repeat sbx.sleep(0.01) until sbx.host.exec({ "find", "-name", "entrypoint.log" }).stdout ~= ""
      do return { score = 0 } end]]
    local run <close> = runs.of(with_workspace("services = { db = " .. service .. " }", wait))
    local result = run:result()
    assert.equal("exit status 3", entry_of(result, "workspace", "db").entrypoint_failure)
    contains(run:read(result.folder .. "/entrypoint.log"), "service db: exit status 3\noops\n")
    contains(
      support.sbx_lua({ "report", run.path }).stdout:gsub("%s+", " "),
      "entry point had failed"
    )
  end)

  it("take a recipe from the folder of the suite that names it, and hash it", function()
    local parent = with_workspace(
      'services = { db = { image = { dockerfile = "Db" } } }',
      'assert(box.services.db:exec "echo $MARK".stdout == "db\\n")'
    )
    local files = {
      ["lib/parent.lua"] = parent,
      ["lib/Db"] = ("FROM %s\nENV MARK=db\n"):format(support.BASE.from),
    }
    local child = support.with_preamble 'return sbx.derive("lib/parent.lua", { name = "child" })'
    local run <close> = runs.of(child, {}, { files = files })
    assert.same({ a = "pass" }, run:outcomes())
    assert.matches("^%x+$", run:result().dockerfiles["lib/Db"])
    assert.is_nil(run:result().graders_dockerfiles)
  end)

  it("may be a grader's, with a network but no mounts", function()
    local run <close> = runs.of(
      runs.chore(runs.tasks { "open", "mounted" } .. [[
      grade = function(task, _, trial)
        local mounts = task.id == "mounted" and { { source = ".", target = "/mnt" } } or nil
        local services = { db = { mounts = mounts } }
        local grader = trial:sandbox { network = { allow = {} }, services = services }
        grader.services.db:exec "echo ready"
        return { score = 1 }
      end,]]),
      { "-j1" }
    )
    local open, mounted = table.unpack(run:results())
    assert.same({ allow = {} }, entry_of(open, "graders").network)
    assert.equal(256, entry_of(open, "graders", "db").limits.pids)
    contains(run:read(open.folder .. "/grader.log"), "db$ sh -c echo ready\nready\n")
    contains(mounted.error.message, "trial:sandbox takes no mounts")
  end)
end)

describe("a trial's allow-list", function()
  it("is recorded with each change, and what it refused is logged once", function()
    local run <close> = runs.of(
      with_workspace(
        'network = { allow = { "127.0.0.1" } }',
        [[box:exec { "bash", "-c", "</dev/tcp/host.docker.internal/1" }
        box:set_network { allow = {} }
        box:exec "getent hosts one.invalid; getent hosts one.invalid; getent hosts two.invalid"
        do return { score = 0 } end]]
      )
    )
    local workspace = entry_of(run:result(), "workspace")
    assert.same({ allow = { "127.0.0.1" } }, workspace.network)
    assert.same({ "host.docker.internal:1" }, workspace.unreachable)
    assert.same({ { allow = {} } }, workspace.later_networks)
    contains(run:read "results.jsonl", '"allow":[]')
    assert.same({ "one.invalid", "two.invalid" }, workspace.refused)
    assert.matches(
      "^[^\n]+\nthe workspace: one%.invalid: [^\n]+\nthe workspace: two%.invalid: [^\n]+\n$",
      run:read(run:result().folder .. "/network.log")
    )
    local shown = support.sbx_lua({ "report", run.path, "--task=a" }).stdout:gsub("%s+", " ")
    contains(shown, "allows 127.0.0.1; then off")
    contains(shown, "a sandbox was refused a host")
  end)

  it("is widened for the turns of an agent that is granted the network", function()
    local suite = with_workspace 'network = { allow = { "allowed.invalid" } }'
    local run <close> = runs.of(suite, { "--agent=command", "--command=true", "--agent-network" })
    assert.same(
      { { allow = { "*", "allowed.invalid" } }, { allow = { "allowed.invalid" } } },
      entry_of(run:result(), "workspace").later_networks
    )
  end)
end)

describe("root's capabilities", function()
  it("never meet a folder of this machine that an agent was granted", function()
    local suite = with_workspace 'capabilities = "container"'
    local run <close> =
      runs.of(suite, { "--agent=command", "--command=true", "--agent-workspace=kept" })
    assert.equal("stopped", run:json("run.json").status)
    contains(run.stderr, "the agent cannot have folders of this machine")
  end)
end)

describe("a sandbox that cannot be had", function()
  local TASKS = runs.tasks { "a", "b", "c", "d", "e" }
  local CASES = {
    { 'network = { allow = { "http://x/" } }', "http://x/" },
    { 'user = "nobody-at-all"', "nobody-at-all" },
    { 'services = { db = { healthcheck = { command = "false", timeout = 0.2 } } }', "db" },
  }

  for _, case in ipairs(CASES) do
    it("stops the run before a model is paid: " .. case[1], function()
      local endpoint <close> = model.serve { model.says "Hi." }
      local flags = endpoint:flags { "-j1", "--trial-retries=2" }
      local run <close> = runs.of(with_workspace(case[1], "", TASKS), flags)
      assert.same({ 1, 3 }, { run.code, #run:results() }, run.stderr)
      for _, result in ipairs(run:results()) do
        assert.same({ "error", 0 }, { result.outcome, result.steps })
      end
      contains(run.stderr:match "no trial has been able to open its sandboxes: [^\n]*", case[2])
    end)
  end

  it("does not stop a run in which other tasks can have theirs", function()
    local options = 'network = { allow = { task.id == "b" and "fine.invalid" or "http://x/" } }'
    local run <close> = runs.of(with_workspace(options, "", TASKS), { "-j1", "--attempts=2" })
    assert.same({ "finished", 10 }, { run:json("run.json").status, #run:results() })
  end)
end)
