-- What a provider does to a call of the built-in agent, and whose fault the trial makes it.
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local RIGHT, WRONG = model.says "a", model.says "b"
local SOLVE = model.runs "echo hello > /tmp/answer"
local LOCAL = { env = { SBX_ENGINE = "local" } }

local function refusal(status, message, code)
  local body = sbx.json.encode { error = { message = message, code = code } }
  return model.responds(status, body, { ["Retry-After"] = "0" })
end

local function ask(endpoint, flags, fields)
  return runs.of(runs.quiz(fields), endpoint:flags(flags), LOCAL)
end

local function work(endpoint, flags)
  return runs.of(runs.chore(), endpoint:flags(flags), LOCAL)
end

local function ask_odd_server(oddity, flags)
  local server <close> =
    support.background { support.PYTHON, "-B", "tests/model/odd_server.py", oddity }
  local url = "http://127.0.0.1:" .. server:await "^port (%d+)"
  return runs.of(runs.quiz(), { "--model=scripted", "--base-url", url, table.unpack(flags) }, LOCAL)
end

describe("a call that has given nothing when the clock ends", function()
  for _, keep_alive in ipairs { "comments", "blank lines", "pings", "notes", "empty chunks" } do
    it(("is a stall though it sends %s, and its time is given back"):format(keep_alive), function()
      local run <close> = ask_odd_server(keep_alive, { "--time=1", "--stall-timeout=1.5" })
      assert.same({ a = "pass" }, run:outcomes())
      contains(run.stderr, "silent for 1.5 seconds")
    end)
  end

  it("has used the model's time if it answers after all", function()
    local run <close> = ask_odd_server("slow thought", { "--time=0.3" })
    assert.same({ a = "fail: time" }, run:outcomes())
    assert.same({ 1, 0.3 }, { run:result().steps, run:result().seconds.agent * 10 // 1 / 10 })
  end)
end)

describe("a reply is asked for again, and is no step,", function()
  for name, step in pairs {
    ["if it is aborted"] = model.streams({ { content = "b" } }, { finish_reason = "abort" }),
    ["if it is empty"] = model.says " \n",
    ["if a stream throttles in words about tokens"] = model.responds(
      200,
      'data: {"error":{"message":"Too many tokens, please wait before trying again."}}\n\n'
    ),
    ["after a 402 with Retry-After"] = refusal(402, "Too much in flight."),
  } do
    it(name, function()
      local endpoint <close> = model.serve { step, RIGHT }
      local run <close> = ask(endpoint)
      assert.same({ { a = "pass" }, 1 }, { run:outcomes(), run:result().steps })
    end)
  end

  it("if it is not HTTP", function()
    local run <close> = ask_odd_server("no HTTP", {})
    assert.same({ a = "pass" }, run:outcomes())
    contains(run.stderr, "trying again")
  end)
end)

describe("a model that keeps replying with nothing", function()
  it("fails, with a reason that says so", function()
    local endpoint <close> = model.serve { model.says "" }
    local run <close> = ask(endpoint, { "--retries=2" })
    assert.same({ { a = "fail: empty_reply" }, 3 }, { run:outcomes(), #endpoint:requests() })
    contains(run.stdout, "kept replying with nothing: 1 trial")
  end)

  it("stops the run by doing so trial after trial", function()
    local endpoint <close> = model.serve { model.says "" }
    local run <close> =
      ask(endpoint, { "--retries=0", "--max-errors=2", "-j1" }, runs.tasks { "a", "b", "c" })
    assert.same({ 1, 2 }, { run.code, #run:results() })
  end)

  it("is not a stream that ends with no reason", function()
    local endpoint <close> =
      model.serve { { chunks = { model.event { role = "assistant" }, "data: [DONE]\n\n" } } }
    local run <close> = ask(endpoint, { "--retries=1" })
    assert.same({ a = "error: provider_unavailable" }, run:outcomes())
  end)

  it("pays for each reply in which it thought unseen", function()
    local usage = { prompt_tokens = 1, completion_tokens = 5000 }
    local endpoint <close> = model.serve { model.says("", { usage = usage }) }
    local run <close> = work(endpoint, { "--max-trial-tokens=9000" })
    assert.same({ { a = "fail: tokens" }, 2 }, { run:outcomes(), #endpoint:requests() })
    contains(endpoint:heard(2), "Your reply had no text")
  end)

  it("is not made of one empty reply at the end of an outage", function()
    local endpoint <close> = model.serve { refusal(503, "Down."), model.says "" }
    local run <close> = ask(endpoint, { "--retries=1" })
    assert.same({ a = "error: provider_unavailable" }, run:outcomes())
  end)
end)

describe("a content filter", function()
  it("makes an error of that trial alone, however many meet it", function()
    local cues = {
      ["Say ending"] = {
        model.streams({ { content = "I" } }, { finish_reason = "content_filter" }),
      },
      ["Say prompt"] = { refusal(400, "Invalid prompt.", "invalid_prompt") },
      ["Say moderated"] = { refusal(403, "Your input was flagged for violence") },
    }
    local endpoint <close> = model.serve({ RIGHT }, { cues = cues })
    local tasks = runs.tasks { "ending", "prompt", "moderated", "a" }
    local run <close> = ask(endpoint, { "-j1", "--max-errors=1" }, tasks)
    local filtered = "error: content_filter"
    assert.same(
      { ending = filtered, prompt = filtered, moderated = filtered, a = "pass" },
      run:outcomes()
    )
    assert.equal(4, #endpoint:requests())
    support.assert_lacks(run.stderr, "the key")
  end)
end)

describe("a full context", function()
  local TOO_LARGE = refusal(400, "'max_tokens' is too large. The maximum context length is 8192.")

  for name, case in pairs {
    ["before the first answer"] = { { refusal(400, "The prompt is too long.") }, "--seed=0" },
    ["because of --max-tokens"] = { { WRONG, TOO_LARGE }, "--max-tokens=8000" },
  } do
    it("is an error that names the flag " .. name, function()
      local endpoint <close> = model.serve(case[1])
      local run <close> = ask(endpoint, { case[2], "--repairs=1" })
      assert.same({ 1, { a = "error: context_window" } }, { run.code, run:outcomes() })
      assert.equal(#case[1], #endpoint:requests())
      contains(run:result().error.message, "--max-tokens")
    end)
  end

  it("is the model's once its conversation is the larger part", function()
    local endpoint <close> = model.serve { model.says(("b"):rep(9000)), TOO_LARGE }
    local run <close> = ask(endpoint, { "--max-tokens=1000", "--repairs=1" })
    assert.same({ a = "fail: context" }, run:outcomes())
  end)
end)

describe("a prompt count that falls on Ollama", function()
  it("is no full context where only thinking was dropped", function()
    local function counted(tokens, fields)
      fields.usage = { prompt_tokens = tokens, completion_tokens = 1 }
      return model.replies(fields)
    end
    local thought = counted(3600, { reasoning = ("x"):rep(30000), text = "b" })
    local endpoint <close> = model.serve { thought, counted(650, { text = "a" }) }
    local run <close> =
      ask(endpoint, { "--provider=ollama", "--context-window=32768", "--repairs=1" })
    assert.same({ a = "pass" }, run:outcomes())
  end)
end)

describe("a tool call that cannot be read", function()
  local STRAY = model.says '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'

  it("costs a step, and the model is told", function()
    local endpoint <close> = model.serve {
      refusal(500, "error parsing tool call: raw='{'"),
      model.streams({}, { finish_reason = "function_call_filter: MALFORMED_FUNCTION_CALL" }),
      STRAY,
      model.runs "true",
      model.replies { reasoning = 'I will send {"command": "ls"}' },
      model.says("Let me look.", { finish_reason = "tool_calls" }),
      SOLVE,
      model.replies { reasoning = 'I have sent {"command": "ls"}', text = 'Set {"command": "x"}.' },
    }
    local run <close> = work(endpoint)
    assert.same({ { a = "pass" }, 8 }, { run:outcomes(), run:result().steps })
    for _, number in ipairs { 2, 3, 4, 6, 7 } do
      contains(endpoint:heard(number), "your tool call could not be read")
    end
  end)

  it("again and again ends the work, and the run suggests fenced blocks", function()
    local endpoint <close> = model.serve { STRAY }
    local run <close> = work(endpoint)
    assert.same({ { a = "fail: bad_tool_call" }, 4 }, { run:outcomes(), run:result().steps })
    contains(run.stdout, "--tool-mode fenced")
  end)
end)

describe("half a surrogate pair", function()
  it("is joined with its other half, or else replaced", function()
    local chunks = {}
    for position, piece in ipairs { "\\ud83d", "\\ude00 \\\\ud83d \\ud83d" } do
      chunks[position] = ('data: {"choices":[{"delta":{"content":"%s"}}]}\n\n'):format(piece)
    end
    table.insert(chunks, "data: [DONE]\n\n")
    local endpoint <close> = model.serve { { chunks = chunks }, RIGHT }
    local run <close> = ask(endpoint, { "--repairs=1", "--retries=0" })
    local mended = "😀 \\ud83d \u{FFFD}"
    assert.equal(mended, run:read "trials/a/scripted/1/submission-1.txt")
    assert.equal(mended, endpoint:requests()[2].body.messages[2].content)
  end)
end)
