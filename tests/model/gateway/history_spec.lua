-- What the gateway does with an agent's history, which comes again with every request.
local model = require "support.model"
local probe = require "model.gateway.probe"
local sbx = require "sbx"
local support = require "support"

local HI = model.says "Hi."
local TOOLS = { { type = "function", ["function"] = { name = "ls" } } }

local function user(content)
  return { role = "user", content = content }
end

local function calling(id)
  local call = { id = id, type = "function", ["function"] = { name = "ls", arguments = "{}" } }
  return { role = "assistant", tool_calls = { call } }
end

local function result_of(id)
  return { role = "tool", tool_call_id = id, content = "files" }
end

-- A script that sends the first so many messages, for each of the counts.
local function sending(messages, counts)
  local lines = {}
  for position, count in ipairs(counts) do
    local body = { tools = TOOLS, store = false, messages = table.move(messages, 1, count, 1, {}) }
    lines[position] = probe.post("n" .. count, "chat/completions", body)
  end
  return table.concat(lines)
end

local function signed_call(id)
  local call = calling(id).tool_calls[1]
  call.extra_content = { google = { thought_signature = "for " .. id } }
  return model.streams { { reasoning_content = "" }, { tool_calls = { call } } }
end

local function long_history()
  local messages = { { role = "system", content = "Work." }, user "Go." }
  for number = 1, 4 do
    table.insert(messages, calling("c" .. number))
    table.insert(messages, result_of("c" .. number))
  end
  return messages, { signed_call "c1", signed_call "c2", signed_call "c3", signed_call "c4", HI }
end

describe("a growing history", function()
  it("is recorded once, and gets back what its agent has dropped", function()
    local messages, script = long_history()
    local endpoint <close> = model.serve(script)
    local scripts = { a = sending(messages, { 2, 4, 6, 8, 10 }) }
    local run <close> = probe.run(endpoint, scripts, { "--provider=deepseek" })
    local sent = endpoint:requests()[5].body.messages
    for position, message in ipairs(messages) do
      for _, call in ipairs(message.tool_calls or {}) do
        call.extra_content = { google = { thought_signature = "for " .. call.id } }
        message.reasoning_content = ""
      end
      assert.same(message, sent[position])
    end
    local steps = run:json_of("a", "trajectory.json").steps
    assert.same({ 7, "files" }, { #steps, steps[6].observation.results[1].content })
    assert.same(
      { "Work.", {} },
      { run:json_of("a", "prompt.json").system, run:json_of("a", "prompt.json").others }
    )
  end)

  it("is checked wherever it differs from the last", function()
    local messages, script = long_history()
    local first = sending(messages, { 8 })
    messages[6].content = { { type = "image_url", image_url = { url = "http://127.0.0.1:1/" } } }
    local endpoint <close> = model.serve(script)
    local run <close> = probe.run(
      endpoint,
      { a = first .. sending(messages, { 9, 10 }) },
      { "--provider=gemini" }
    )
    assert.same({ n8 = 200, n9 = 403, n10 = 403 }, run:statuses "a")
    assert.is_nil(endpoint:requests()[1].body.store)
  end)

  it("is ended by --max-repeats", function()
    local messages, script = long_history()
    local endpoint <close> = model.serve(script)
    local run <close> = probe.run(
      endpoint,
      { a = sending(messages, { 2, 4, 6, 8, 10 }) },
      { "--max-repeats=3" }
    )
    assert.same({ { a = "fail: loop" }, 3 }, { run:outcomes(), run:result().steps })
  end)
end)

describe("an agent that first asks for a title", function()
  local TITLE = probe.post(
    "title",
    "chat/completions",
    { messages = { { role = "system", content = "Name it." } } }
  )

  it("has each distinct prompt kept, and the one with tools hashed", function()
    local endpoint <close> = model.serve { HI }
    local run <close> =
      probe.run(endpoint, { a = TITLE .. sending(long_history(), { 2, 4 }) .. TITLE })
    local kept = run:json_of("a", "prompt.json")
    assert.same({ "Work.", TOOLS, 2 }, { kept.system, kept.tools, kept.first_call })
    assert.same({ 1, "Name it." }, { #kept.others, kept.others[1].system })
    assert.equal(sbx.sha256 "Work.", run:result().prompt.system_hash)
  end)

  it("has not had its model answer the task by that", function()
    local endpoint <close> = model.serve { HI, model.responds(400, "The prompt is too long.") }
    local run <close> = probe.run(endpoint, { a = TITLE .. sending(long_history(), { 2 }) })
    assert.same({ a = "error: context_window" }, run:outcomes())
  end)
end)

describe("an installed agent's provider", function()
  it("is asked again unseen after an empty reply, and is not believed when it aborts", function()
    local aborted = model.streams({ { content = "Hi" } }, { finish_reason = "abort" })
    local endpoint <close> = probe.serve {
      empty = { model.says "", HI },
      mute = { model.says "" },
      thoughtful = { model.replies { reasoning = "Hm." } },
      stray = { model.says "<tool_call>{}</tool_call>" },
      quoting = { model.says "I left out <tool_call>{}</tool_call> here." },
      aborted = { HI, aborted },
      signature = { HI, model.responds(400, "Function call is missing a thought_signature.") },
    }
    local twice = "stream one; stream two; exit 0"
    local scripts = {
      empty = "stream it && solve",
      mute = "stream it",
      thoughtful = "stream it",
      stray = "stream it",
      quoting = "stream it",
      aborted = twice,
      signature = twice,
    }
    local run <close> = probe.run(endpoint, scripts, { "--retries=1" })
    assert.same({
      empty = "pass",
      mute = "fail: empty_reply",
      thoughtful = "fail: empty_reply",
      stray = "fail: bad_tool_call",
      quoting = "fail",
      aborted = "error: provider_unavailable",
      signature = "error: provider_refused",
    }, run:outcomes())
    assert.equal(1, select(2, run:answers("empty").it.body:gsub("DONE", "")))
    support.assert_lacks(run:answers("aborted").two.body, "abort")
  end)

  it("costs the agent no repair by a last reply that is blank or a stray call", function()
    local endpoint <close> = probe.serve {
      thoughtful = { model.replies { reasoning = "Hm." } },
      stray = { model.says "<tool_call>{}</tool_call>" },
    }
    local scripts = { thoughtful = "stream it", stray = "stream it" }
    local run <close> = probe.run(endpoint, scripts, { "--repairs=1" })
    assert.same({ thoughtful = "pass", stray = "pass" }, run:outcomes())
  end)

  it("is waited for when it is silent past the clock, while the agent stands still", function()
    local silent = { chunks = { ": keep-alive\n\n", "" }, pause = "hang" }
    local endpoint <close> = model.serve { silent, HI }
    local script = [[
      while :; do echo >> /tmp/ticks; sleep 0.1; done &
      stream it && [ "$(wc -l < /tmp/ticks)" -lt 50 ] && solve; kill $!]]
    local run <close> = probe.run(endpoint, { a = script }, { "--time=3", "--stall-timeout=7" })
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("stops the run by refusing trial after trial", function()
    local no = model.responds(400, "No.")
    local endpoint <close> = model.serve { HI, no, HI, no, HI }
    local twice = "ask one; ask two"
    local run <close> = probe.run(
      endpoint,
      { a = twice, b = twice, c = twice },
      { "-j1", "--max-errors=2" }
    )
    assert.same({ 1, { a = "fail: refused", b = "fail: refused" } }, { run.code, run:outcomes() })
    support.assert_contains(run.stderr, "gateway.log")
  end)
end)
