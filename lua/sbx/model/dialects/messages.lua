-- Anthropic's Messages API.
local common = require "sbx.model.dialects.common"
local json = require "sbx.json"

local count, get, list = common.count, json.get, common.list

local LOCAL_TOOLS =
  { custom = true, bash = true, text_editor = true, computer = true, memory = true }

---Tools' results come as blocks of a user's message.
---@param history sbx.Said[]
---@param message any
local function add_message(history, message)
  local rest = {}
  for _, block in ipairs(list(message, "content")) do
    if get("string", block, "type") == "tool_result" then
      local text, call_id = common.text_of(block.content), get("string", block, "tool_use_id")
      history[#history + 1] = { role = "tool", text = text, call_id = call_id }
    else
      rest[#rest + 1] = block
    end
  end
  local content = get("string", message, "content") or rest[1] and rest
  if content then
    history[#history + 1] = common.said { role = message.role, content = content }
  end
end

---Each count is a running total, and those of the cache are not part of input_tokens.
---@param draft sbx.Draft
---@param usage table
local function add_usage(draft, usage)
  local before = draft.tokens or { input = 0, output = 0, cached = 0, reasoning = 0 }
  local read = math.max(count(usage, "cache_read_input_tokens"), before.cached)
  local written = math.max(count(usage, "cache_creation_input_tokens"), draft.cache_written)
  draft.cache_written = written
  draft.tokens = {
    input = math.max(count(usage, "input_tokens") + read + written, before.input),
    output = math.max(count(usage, "output_tokens"), before.output),
    cached = read,
    reasoning = count(usage, "output_tokens_details", "thinking_tokens"),
  }
end

---@param draft sbx.Draft
---@param index number
---@param block any
local function add_block(draft, index, block)
  draft:add(get("string", block, "text"), get("string", block, "thinking"))
  if get("string", block, "type") == "tool_use" then
    local call = draft:begin_call(index)
    call.id, call.name = get("string", block, "id") or "", get("string", block, "name") or ""
    call.pieces[1] = next(list(block, "input")) and common.arguments(block.input) or ""
  elseif draft.call_at[index] then
    table.insert(draft.call_at[index].pieces, get("string", block, "partial_json") or "")
  end
end

---@type sbx.Dialect
return {
  route = "/messages",

  history = function(body)
    local history =
      { body.system and { role = "system", text = common.text_of(body.system) } or nil }
    for _, message in ipairs(list(body, "messages")) do
      add_message(history, message)
    end
    return history
  end,

  runs_locally = function(tool)
    local kind = get("string", tool, "type") or "custom"
    return LOCAL_TOOLS[kind:gsub("_%d+$", "")] ~= nil
  end,

  pin = function(body, field, value)
    if field == "reasoning_effort" then
      field, value = "output_config", common.with(body.output_config, "effort", value)
    end
    body[field] = value
  end,

  add_event = function(draft, event)
    local message = event.type == "message" and event or get("table", event, "message")
    for index, block in ipairs(list(message, "content")) do
      add_block(draft, index - 1, block)
    end
    add_block(draft, get("number", event, "index") or -1, event.content_block or event.delta)
    local usage = get("table", message or event, "usage")
    if usage then
      add_usage(draft, usage)
    end
    draft.begun = draft.begun or message ~= nil
    draft.ended = event.type == "message" or event.type == "message_stop"
    draft.finish_reason = get("string", message or event.delta, "stop_reason")
      or draft.finish_reason
  end,
}
