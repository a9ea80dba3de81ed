-- The shipped suites and an installed agent give the same verdicts on Docker and the local engine.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"

local POLYGLOT = os.getenv "SBX_TEST_POLYGLOT"

local function verdicts_of(run)
  assert(run.code == 0, run.stderr)
  local verdicts = {}
  for _, result in ipairs(run:results()) do
    verdicts[result.task] = { result.outcome, result.score, result.reason }
  end
  return verdicts
end

for suite, flags in pairs {
  ["aider-polyglot"] = { "--shard=1/15", POLYGLOT and "--data=" .. POLYGLOT },
  ["git-surgery"] = {},
  ["mc-arena"] = {},
  patcheval = {},
} do
  describe(suite, function()
    for agent, usual in pairs { oracle = "pass", noop = "fail" } do
      it("judges " .. agent .. " alike on both engines", function()
        local verdicts = {}
        for _, engine in ipairs { "docker", "local" } do
          local run <close> = runs.of_script(
            suite,
            { "-j2", "--agent", agent, "--engine", engine, table.unpack(flags) }
          )
          verdicts[engine] = verdicts_of(run)
          assert.equal(engine, run:json("run.json").engine.name)
        end
        assert.same(verdicts.docker, verdicts["local"])
        assert.matches(usual, sbx.json.encode(verdicts.docker))
      end)
    end
  end)
end

describe("Pi", function()
  it("solves a task through the gateway on the local engine", function()
    local endpoint <close> =
      model.serve { model.runs "echo hello > /tmp/answer", model.says "Done." }
    local run <close> = runs.of(runs.chore(), endpoint:flags { "--agent=pi", "--engine=local" })
    assert.same({ a = "pass" }, run:outcomes(), run.stderr)
  end)
end)
