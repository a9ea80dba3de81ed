-- A request from a sandbox. It is read or refused, and what goes on means what was checked.
local Body = require "sbx.model.gateway.body"
local Connection = require "sbx.model.gateway.connection"
local dialects = require "sbx.model.dialects"
local json = require "sbx.util.json"
local policy = require "sbx.model.gateway.policy"
local shapes = require "tests.fuzz.shapes"

local BODIES = {
  [[{"model":"m","stream":true,"tools":[{"type":"function"}],"plugins":[],"messages":[
    {"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}}]},
    {"role":"tool","tool_call_id":"a","content":"\ud83d \\\" \u0000"}]}]],
  [[{"model":"m","system":"s","output_config":{},"tools":[{"type":"bash_20250124"}],"messages":[
    {"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}]}]],
  [[{"model":"m","instructions":"s","tools":[{"type":"namespace","tools":[{"type":"shell"}]}],
    "reasoning":{},"input":[{"type":"call_output","call_id":"a","output":"ok"},{"content":"x"}]}]],
}

local HEAD = "\7\0POST /v1/messages?beta=true HTTP/1.1\r\nExpect: 100-continue\r\n"
local examples = { HEAD .. 'Transfer-Encoding: chunked\r\n\r\n3\r\n{"a\r\n4\r\n":1}\r\n0\r\n\r\n' }
for _, body in ipairs(BODIES) do
  table.insert(examples, ("%sContent-Length: %d\r\n\r\n%s"):format(HEAD, #body, body))
  table.insert(examples, "\0\0" .. body)
end

-- What `read` returns, or nil if the gateway refuses the request.
local function unless_refused(read, ...)
  local ok, result = pcall(read, ...)
  assert(ok or Connection.is_refusal(result), result)
  return ok and result or nil
end

local function read_request(bytes, step)
  local at = 1 - step
  local connection = Connection.new {
    read = function()
      at = at + step
      return at <= #bytes and bytes:sub(at, at + step - 1)
    end,
    write = function()
      return true
    end,
  }
  return connection:read_body(connection:read_head())
end

local function check_fields(fields)
  for _, dialect in pairs(dialects) do
    assert(type(policy.objection(dialect, fields, "m") or "") == "string")
    for _, said in ipairs(dialect.history(fields)) do
      assert(type(said.role) == "string" and type(said.text) == "string")
    end
    dialect.pin(fields, "reasoning_effort", "low")
  end
end

-- Reading only what is new must give what reading it all does, and refuse what that refuses.
local function check_sequel(source)
  local known = ('{"role":"user"},'):rep(5)
  local earlier = Body.parse(('{"messages":[%s{}]}'):format(known), "messages")
  earlier.fields.added = "ahead of the history"
  earlier:encode()
  source = source:gsub('"messages":%[', "%0" .. known, 1)
  local whole, sequel =
    unless_refused(Body.parse, source), unless_refused(Body.parse, source, "messages", earlier)
  assert((whole == nil) == (sequel == nil), "only one reading refuses it")
  if whole then
    assert(unless_refused(whole.encode, whole) == unless_refused(sequel.encode, sequel))
    local objects = policy.objection(dialects.chat, whole.fields, "m") ~= nil
    assert(objects == (policy.objection(dialects.chat, sequel.fields, "m") ~= nil))
  end
end

local function check_body(body, choice)
  local writable, checked = pcall(json.encode, body.fields)
  assert(not writable or json.encode(Body.parse(body:encode()).fields) == checked)
  check_fields(body.fields)
  check_fields(shapes.change(body.fields, choice))
  unless_refused(body.encode, body)
end

return {
  examples = examples,
  check = function(input)
    local choice, bytes = shapes.take_choice(input)
    local source = unless_refused(read_request, bytes, choice % 64 + 1)
    assert(source == unless_refused(read_request, bytes, #bytes + 1), "splitting changed it")
    local body = unless_refused(Body.parse, source or bytes)
    check_sequel(source or bytes)
    if body then
      check_body(body, choice)
    end
  end,
}
