-- A provider's response, read as each dialect. Any bytes give a reply that can be sent back.
local PartialReply = require "sbx.model.reply"
local dialects = require "sbx.model.dialects"
local events = require "sbx.model.events"
local faults = require "sbx.model.faults"
local json = require "sbx.util.json"
local shapes = require "tests.fuzz.shapes"

local CHAT = [[
: keep-alive

data: {"choices":[{"delta":{"content":"Hi","reasoning_content":"hm"}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a",
data: "function":{"name":"bash","arguments":"{\"a\":1}"}}]},"finish_reason":"tool_calls"}]}

data: {"choices":[{"logprobs":{"content":[{"id":1,"logprob":-1}]},"delta":{"reasoning_details":[
data: {"type":"reasoning.text","text":"\ud83d"}],"content":[{"type":"thinking","thinking":[]}]}}]}

data: {"usage":{"prompt_tokens":9,"total_tokens":12,"prompt_tokens_details":{"cached_tokens":1}}}

data: [DONE]
]]

local MESSAGES = [[
event: message_start
data: {"type":"message_start","message":{"content":[],"usage":{"input_tokens":3}}}

data: {"index":0,"content_block":{"type":"tool_use","id":"a","name":"bash","input":{}}}

data: {"index":0,"delta":{"partial_json":"{}","text":"Hi","thinking":"hm"}}

data: {"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}

data: {"type":"message_stop"}
]]

local RESPONSES = [[
data: {"type":"response.output_text.delta","delta":"Hi"}

data: {"type":"response.output_item.done","item":{"type":"reasoning","summary":[{"text":"hm"}]}}

data: {"type":"response.output_item.done","item":{"type":"call","call_id":"a","input":"ls"}}

data: {"type":"response.completed","response":{"usage":{"input_tokens":3,"output_tokens":2}}}
]]

local examples = {
  CHAT,
  (CHAT:gsub("\n", "\r\n")),
  MESSAGES,
  RESPONSES,
  '{"choices":[{"message":{"content":"Hi","tool_calls":[{"function":{"arguments":{"a":1}}}]}}]}',
  '{"type":"message","content":[{"type":"tool_use","input":{"a":1}}],"stop_reason":"tool_use"}',
  '{"status":"completed","output":[{"type":"message","content":[{"type":"text","text":"Hi"}]}]}',
  'data: {"type":"error","error":{"message":"overloaded"}}\n\n',
}
for position, response in ipairs(examples) do
  examples[position] = "\0\0" .. response
end

local function lines_of(response)
  local next_line = response:gmatch "([^\n]*)\n?"
  return function()
    return next_line() or false
  end
end

local function check_reply(dialect, draft)
  local reply = draft:finish(tostring)
  assert(type(reply.content) == "string" and type(reply.reasoning) == "string")
  for _, count in pairs(reply.tokens or {}) do
    assert(math.type(count) == "integer" and count >= 0)
  end
  for _, call in ipairs(reply.tool_calls) do
    assert(type(call.id) == "string" and (call.parsed == nil) ~= (call.problem == nil))
  end
  assert(json.decode(json.encode { reply.samples, reply.cost or 0 }))
  local echoed = dialect.echo(reply)
  assert(echoed[1] and json.decode(json.encode(echoed)))
  assert(next(json.null) == nil)
end

local function check_dialect(dialect, response, choice)
  local draft = PartialReply.new()
  local fault = draft:read(dialect, lines_of(response), function() end)
  assert(type(fault) == "string" or draft:is_whole())
  assert(faults.judge(faults.parse(200, fault or ""), false))
  check_reply(dialect, draft)

  draft = PartialReply.new()
  for data in events.of(lines_of(response)) do
    local event = json.get("table", json.decode(data))
    dialect.add_event(draft, shapes.change(event or {}, choice))
  end
  check_reply(dialect, draft)
end

return {
  examples = examples,
  check = function(input)
    local choice, response = shapes.take_choice(input)
    for _, dialect in pairs(dialects) do
      check_dialect(dialect, response, choice)
    end
  end,
}
