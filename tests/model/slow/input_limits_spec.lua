-- What a model can send, and what is kept of it.
local PartialReply = require "sbx.model.reply"
local Trajectory = require "sbx.trial.trajectory"
local chat = require "sbx.model.dialects.chat"
local events = require "sbx.model.events"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local contains = support.assert_contains

local MIB = 1 << 20

local function ask(step, flags)
  local endpoint <close> = model.serve { step }
  return runs.of(runs.quiz(), endpoint:flags(flags)), #endpoint:requests()
end

-- How many lines of a response that repeats these for ever are read, and the refusal that ends it.
local function read_endless(lines)
  local count = 0
  local next_event = events.of(function()
    count = count + 1
    return lines[(count - 1) % #lines + 1]
  end)
  local failure = support.raised(function()
    repeat
    until not next_event()
  end)
  assert.same({ "too_large", "model" }, { failure.code, failure.blame })
  return count, failure.message
end

local function reply_to(calls)
  local draft = PartialReply.new()
  chat.add_event(draft, { choices = { { message = { tool_calls = calls } } } })
  return draft:finish(tostring)
end

describe("a reply", function()
  for name, body in pairs {
    ["a line that is too long"] = ("x"):rep(16 * MIB + 1),
    ["a flood of empty lines"] = "{" .. ("\n"):rep(300000),
  } do
    it(("with %s is a fail, and is not asked for again"):format(name), function()
      local run <close>, requests = ask(model.responds(200, body))
      assert.same({ { a = "fail: reply_size" }, 1 }, { run:outcomes(), requests })
    end)
  end

  it("is cut off in an event that never ends", function()
    local line = "data: " .. ("x"):rep(MIB)
    assert.same({ 16, "an event of the reply is over 16 MiB" }, { read_endless { line } })
  end)

  it("is cut off when its events never end", function()
    local line = "data: " .. ("x"):rep(8 * MIB)
    assert.same({ 63, "the reply is over 256 MiB" }, { read_endless { line, "" } })
  end)

  it("is the provider's fault if an event holds too much JSON", function()
    for member, is_whole in pairs {
      [("["):rep(199) .. ("]"):rep(199)] = true,
      [("["):rep(200) .. ("]"):rep(200)] = false,
      ["[" .. ("0,"):rep(2000000) .. "0]"] = false,
    } do
      local lines = { '{"choices":[{"message":{}}],"x":' .. member .. "}" }
      local fault = PartialReply.new():read(chat, function()
        return table.remove(lines) or false
      end, tostring)
      assert.equal(is_whole, fault == nil)
    end
  end)

  it("may start with a byte-order mark", function()
    local run <close> =
      ask(model.responds(200, "\u{FEFF}" .. model.event({ content = "a" }, "stop")))
    assert.same({ a = "pass" }, run:outcomes())
  end)

  it("has its first 1000 tool calls taken", function()
    local calls = {}
    for number = 1, 1001 do
      calls[number] = { id = "call" .. number }
    end
    local taken = reply_to(calls).tool_calls
    assert.same({ 1000, "call1000" }, { #taken, taken[1000].id })
  end)

  it("has arguments that are too deep or too many explained to the model", function()
    local function call_with(member)
      return reply_to({ { ["function"] = { arguments = '{"a":' .. member .. "}" } } }).tool_calls[1]
    end
    assert.is_table(call_with(("["):rep(99) .. ("]"):rep(99)).parsed)
    contains(call_with(("["):rep(100) .. ("]"):rep(100)).problem, "over 100 levels")
    contains(call_with("[" .. ("0,"):rep(100000) .. "0]").problem, "too many values: over 100000")
  end)

  it("with an error's escape sequences does not reach the terminal raw", function()
    local run <close> = ask(model.responds(400, "\27]0;title\7 \u{202E}evil"))
    contains(run.stderr, "\\x1b]0;title\\x07 \\u202eevil")
    assert.is_nil((run.stdout .. run.stderr):find "[\27\7]")
  end)
end)

describe("a trajectory", function()
  it("keeps the ends of a long text, and stops growing with requests once it is full", function()
    local trajectory = Trajectory.new({ name = "agent" }, "model")
    for number = 1, 34 do
      trajectory:add_history({ { role = "user", text = ("x"):rep(MIB) .. number } }, MIB)
    end
    assert.equal(32, #trajectory.steps)
    contains(trajectory.steps[1].message:sub(MIB // 2), "[… 1 bytes left out …]")
  end)

  it("takes the last 200 messages of a request", function()
    local trajectory, history = Trajectory.new({ name = "agent" }, "model"), {}
    for number = 1, 201 do
      history[number] = { role = "user", text = tostring(number) }
    end
    trajectory:add_history(history, 1)
    assert.same({ 200, "2" }, { #trajectory.steps, trajectory.steps[1].message })
  end)
end)

describe("a model's name", function()
  it("gets a folder of its own inside the run's, and cannot steer the terminal", function()
    local names =
      { "..", "../../up", "org/name", "org_name", "Org_Name", "模型", "模式", "a\u{202E}b" }
    table.move({ ("m"):rep(300), ("m"):rep(301) }, 1, 2, #names + 1, names)
    local scripts, flags = {}, {}
    for position, name in ipairs(names) do
      scripts[name], flags[position] = { model.says(name) }, "--model=" .. name
    end
    local endpoint <close> = model.serve(scripts)
    local run <close> = runs.of(runs.quiz(), { "--base-url=" .. endpoint.url, table.unpack(flags) })
    assert.same({ "out", "suite.lua" }, sbx.fs.list(run.folder.path))
    assert.equal(#names, #sbx.fs.list(run.path .. "/trials/a"))
    for _, result in ipairs(run:results()) do
      assert.equal(result.model, run:read(result.folder .. "/submission-1.txt"))
    end
    support.assert_lacks(run.stdout .. run.stderr, "\u{202E}")
  end)
end)
