-- Harbor's tasks that build images of their own, or take an agent through several steps.
local model = require "support.model"
local support = require "support"
local tasks = require "suites.harbor.tasks"

local FROM = ("FROM %s\n"):format(support.BASE.from)
local COMPOSE = "services: { db: { build: { context: db, args: [A=1] } } }"

describe("harbor", function()
  it("builds a separate verifier from tests/, with its own settings", function()
    local task = {
      ["task.toml"] = 'artifacts = ["/tmp/answer"]\n' .. tasks.OFFLINE .. [[
[verifier.environment]
network_mode = "no-network"
memory_mb = 128
env = { WORD = "hello" }]],
      ["tests/Dockerfile"] = FROM .. "COPY test.sh /tests/\nUSER nobody",
      ["tests/test.sh"] = tasks.check "grep -qx $WORD /tmp/answer && [ ! -e /tests/Dockerfile ]",
    }
    local solved <close> = tasks.run { a = task }
    assert.same({ a = "pass" }, solved:outcomes())
    assert.equal(128 << 20, solved:result().sandboxes[2].limits.memory)
    local untouched <close> = tasks.run({ a = task }, { "--agent=noop", "--memory=200m" })
    assert.same({ a = "fail" }, untouched:outcomes())
    assert.equal(200 << 20, untouched:result().sandboxes[2].limits.memory)
  end)

  it("prefers a ready image to the Dockerfile, unless a build is forced", function()
    local task = {
      ["environment/Dockerfile"] = FROM .. "RUN touch /built",
      ["tests/test.sh"] = tasks.check "[ -e /built ]",
    }
    local ready <close> = tasks.run { a = task }
    local forced <close> = tasks.run({ a = task }, { "--force-build" })
    assert.same({ 0, 1 }, { ready:result().score, forced:result().score })
  end)

  it("builds a service, and waits for its image's health check", function()
    local run <close> = tasks.run {
      a = {
        ["task.toml"] = 'artifacts = [{ source = "/up", service = "db" }]\n' .. tasks.OFFLINE,
        ["environment/docker-compose.yaml"] = COMPOSE,
        ["environment/db/Dockerfile"] = FROM
          .. "ARG A\nENV A=$A\nHEALTHCHECK CMD test -s /up\nCMD sleep 1; echo $A > /up; sleep 600",
      },
    }
    support.assert_contains(run:read(run:result().folder .. "/artifacts.tar"), '"status": "ok"')
    support.assert_lacks(run:read(run:result().folder .. "/artifacts.tar"), '"status": "failed"')
  end)

  it("makes the folders on which volumes would be mounted", function()
    local run <close> = tasks.run {
      a = {
        ["environment/given/file"] = "",
        ["environment/docker-compose.yaml"] = [[
services:
  main:
    volumes: [data:/named, /unnamed, ./absent:/bound, { type: bind, source: given, target: /given }]
volumes: { data: }]],
        ["tests/test.sh"] = tasks.check "ls /named /unnamed /bound /given/file >&2 && [ $PWD = / ]",
      },
    }
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("serves an agent its gateway in every step, each with its own time", function()
    local ask = [[port=${OPENAI_BASE_URL##*:}; exec 3<>/dev/tcp/127.0.0.1/${port%/v1}
      body='{"model":"'$SBX_MODEL'","messages":[{"role":"user","content":"Hi."}]}'
      printf '%s\r\n' 'POST /v1/chat/completions HTTP/1.1' "Authorization: Bearer $OPENAI_API_KEY" \
        "Content-Length: ${#body}" '' >&3
      printf %s "$body" >&3
      head -1 <&3 | grep -q 200 && echo hello > /tmp/answer]]
    local steps = 'steps = [{ name = "a", agent.timeout_sec = 5 }, { name = "b" }]\n'
    local task = {
      ["task.toml"] = steps .. tasks.OFFLINE,
      ["steps/a/instruction.md"] = ask .. "; sleep 600",
      ["steps/b/instruction.md"] = "rm /tmp/answer; " .. ask,
    }
    local endpoint <close> = model.serve { model.says "1", model.says "2" }
    local run <close> = tasks.obeyed({ a = task }, endpoint:flags {})
    assert.same({ "pass", 2 }, { run:result().outcome, run:result().steps }, run.stderr)
  end)
end)
