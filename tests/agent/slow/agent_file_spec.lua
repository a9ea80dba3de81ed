-- `--agent FILE.lua`: a user's own agent.
local agent_file = require "agent.agent_file"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains
local log_of, run_agent = agent_file.log_of, agent_file.run

describe("the prompt", function()
  local PIECE = "-é '$x' \"%s\"\n."

  local function with_prompt(copies)
    return runs.chore(([[
      run = function(task, trial)
        local box <close> = trial:workspace()
        return trial:solve(box, { prompt = (%q):rep(%d), submit = function() return "" end })
      end,]]):format(PIECE, copies))
  end

  for mode, case in pairs {
    stdin = { kib = 300, reader = "cat" },
    file = { kib = 300, reader = 'cat "$1"' },
    argument = { kib = 127, reader = 'printf %s "$1"' },
  } do
    it(("of %d KiB arrives whole by %s"):format(case.kib, mode), function()
      local copies = (case.kib << 10) // #PIECE
      local fields = ('prompt = %q, command = { "sh", "-c", %q, "sh" }'):format(
        mode,
        case.reader .. " | sha256sum"
      )
      local run <close> = run_agent(fields, { suite = with_prompt(copies) })
      contains(log_of(run), sbx.sha256(PIECE:rep(copies)))
    end)
  end

  it("of 300 KiB as an argument is an error that names another way", function()
    local suite = with_prompt((300 << 10) // #PIECE)
    local run <close> = run_agent('prompt = "argument", command = { "true" }', { suite = suite })
    assert.equal("error", run:result().outcome)
    contains(run:result().error.message, 'prompt = "file"')
  end)
end)

describe("an agent's command", function()
  it("gets its options, variables and files afresh for each turn", function()
    local run <close> = run_agent(
      [[
      options = { mood = { help = "How it feels.", default = "calm" } },
      env = function(turn) return { MOOD = turn.options.mood .. turn.number } end,
      files = function(turn)
        turn.state.prompts = (turn.state.prompts or "") .. turn.prompt .. "|"
        return { ["~/.mine/config"] = turn.state.prompts, ["/etc/task"] = turn.task_prompt }
      end,
      command = function(turn)
        local report = 'echo "$MOOD $(cat ~/.mine/config /etc/task) ' .. require "beside" .. '"; '
        return report .. (turn.number == 2 and SOLVE or "echo no > /tmp/answer")
      end,]],
      {
        flags = { "--mood=keen", "--repairs=1" },
        files = { ["mine/beside.lua"] = 'return "beside"' },
        suite = runs.chore [[
          grade = function(_, answer)
            return { score = answer == "hello\n" and 1 or 0, feedback = "Wrong." }
          end,]],
      }
    )
    local task = "Write hello to /tmp/answer."
    local first, second = log_of(run):match "^(keen1.-)\n(keen2.*)\n$"
    assert.equal(("keen1 %s|%s beside"):format(task, task), first)
    assert.matches("^keen2 Write.*|.*Wrong%..*|Write.* beside$", second)
    assert.same({ a = "pass" }, run:outcomes())
    local recorded = run:json("run.json").agent
    assert.same(
      { "mine", "1.2.0", "keen" },
      { recorded.name, recorded.version, recorded.options.mood }
    )
    local author = run:json(run:result().folder .. "/trajectory.json").agent
    assert.same({ "mine", "1.2.0" }, { author.name, author.version })
  end)

  it("hands each line to on_line while it still runs", function()
    local run <close> = run_agent [[
      command = "echo ready; until [ -e ~/go ]; do sleep 0.05; done; printf unended; " .. SOLVE,
      on_line = function(line, turn)
        turn:log("heard " .. line)
        turn:write("~/go", "")
      end,]]
    assert.equal("ready\nheard ready\nunended\nheard unended\n", log_of(run))
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("can be stopped or cancelled by on_line, and a mistake there is an error", function()
    local run <close> = run_agent(
      [[
      command = SOLVE .. "; echo ready; exec sleep 600",
      on_line = function(_, turn)
        if turn.task == "stops" then return turn:stop "looping" end
        if turn.task == "cancels" then return turn:cancel() end
        error "my mistake"
      end,]],
      { suite = runs.chore(runs.tasks { "stops", "cancels", "raises" }), flags = { "-j3" } }
    )
    local outcomes = run:outcomes()
    assert.same({ "pass: looping", "error: trial_cancelled" }, { outcomes.stops, outcomes.cancels })
    assert.matches("^error", outcomes.raises)
    contains(run.stderr, "my mistake")
  end)
end)

describe("an agent's own work", function()
  it("can ask the model from the host, in one conversation", function()
    local run <close>, requests = run_agent(
      [[
      work = function(turn, box)
        turn:ask "Think."
        box:exec((turn:ask "Act."))
        return select(2, turn:ask "Once more.")
      end,]],
      {
        script = { model.says "Hm.", model.says "echo hello > /tmp/answer" },
        flags = { "--max-steps=2" },
      }
    )
    assert.same({ a = "pass: steps" }, run:outcomes())
    assert.same({ 2, 3 }, { #requests, #requests[2].body.messages })
  end)

  it("serves a suite that asks for a reply only if it has `reply`", function()
    local quiz = { suite = runs.quiz(), script = { model.says "A" } }
    local replies <close> =
      run_agent('command = "true", reply = function(t) return t:ask(t.prompt):lower() end', quiz)
    assert.same({ a = "pass" }, replies:outcomes())
    local cannot <close> = run_agent('command = "true"', quiz)
    assert.not_equal(0, cannot.code)
    contains(cannot.stderr, "reply")
  end)
end)

describe("a bad declaration", function()
  for fields, named in pairs {
    [""] = "command",
    ['command = "true", comand = "true"'] = "comand",
    ["command = 7"] = "command",
    ['command = "true", work = print'] = "work",
    ['command = "true", prompt = "pipe"'] = "pipe",
    ['command = "true", name = false'] = "name",
    ['command = "true", access = { netwrok = true }'] = "netwrok",
    ['command = "true", install = { dockerfile = "FROM scratch" }'] = "folder",
    ["command = = 1"] = "agent.lua:1",
  } do
    it(("{ %s } is refused before the run"):format(fields), function()
      local run <close> = run_agent(fields)
      assert.not_equal(0, run.code)
      contains(run.stderr, named)
      assert.is_nil(sbx.fs.kind(run.path .. "/run.json"))
    end)
  end

  it("is a file that is missing, or that returns no agent", function()
    local missing <close> = runs.of(runs.chore(), { "--agent=absent.lua" })
    missing:assert_refused "absent.lua"
    local files = { ["empty.lua"] = "return {}" }
    local empty <close> = runs.of(runs.chore(), { "--agent=empty.lua" }, { files = files })
    empty:assert_refused("empty.lua", "sbx.agent")
  end)
end)
