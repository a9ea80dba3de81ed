-- Anthropic's Messages API.
local common = require "sbx.model.dialects.common"
local deltas = require "sbx.model.deltas"
local json = require "sbx.util.json"

local count, get, list = common.count, json.get, common.list

local LOCAL_TOOLS =
  { custom = true, bash = true, text_editor = true, computer = true, memory = true }
local OF_A_DELTA = { type = true, partial_json = true, citation = true }
local THOUGHTS = { thinking = true, redacted_thinking = true }
local CACHED = { type = "ephemeral" }

-- The API needs a limit on the reply. Where the model's own is not listed, every Claude takes this.
local USUAL_MAX_TOKENS = 32000

-- Tokens of thinking for each effort, for the models that cannot choose how much to think.
local BUDGETS = { low = 2048, medium = 8192, high = 16384, xhigh = 32768, max = 49152 }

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
---@param partial sbx.PartialReply
---@param usage table
local function add_usage(partial, usage)
  local before = partial.tokens or { input = 0, output = 0, cached = 0, reasoning = 0 }
  local read = math.max(count(usage, "cache_read_input_tokens"), before.cached)
  local written = math.max(count(usage, "cache_creation_input_tokens"), partial.cache_written)
  partial.cache_written = written
  partial.tokens = {
    input = math.max(count(usage, "input_tokens") + read + written, before.input),
    output = math.max(count(usage, "output_tokens"), before.output),
    cached = read,
    reasoning = count(usage, "output_tokens_details", "thinking_tokens"),
  }
  partial.cost = common.cost(usage) or partial.cost
end

---@param partial sbx.PartialReply
---@param index number
---@param block table
local function begin_block(partial, index, block)
  local native = deltas.merge(nil, common.without(block, { input = true }))
  partial:add(get("string", block, "text"), get("string", block, "thinking"))
  if block.type == "tool_use" then
    local call = partial:begin_call(index)
    call.id, call.name = get("string", block, "id") or "", get("string", block, "name") or ""
    call.native = native
    partial:add_arguments(call, next(list(block, "input")) and common.arguments(block.input) or "")
  end
  table.insert(partial.native, native)
end

---Blocks come one after another, so a delta belongs to the last, unless it is a call's.
---@param partial sbx.PartialReply
---@param index number
---@param delta table
local function continue_block(partial, index, delta)
  partial:add(get("string", delta, "text"), get("string", delta, "thinking"))
  if get("string", delta, "partial_json") and partial.call_at[index] then
    partial:add_arguments(partial.call_at[index], delta.partial_json)
  end
  local rest = common.without(delta, OF_A_DELTA)
  rest.citations = delta.citation and json.array { delta.citation }
  deltas.merge(partial.native[#partial.native], rest)
end

---@param block table
---@param call? sbx.ToolCall
---@return table? block nil for one that the API would refuse
local function echo_block(block, call)
  if call then
    local name, arguments = common.mended(call)
    block.id, block.name, block.input = call.id, name, json.raw(arguments)
  elseif block.type == "tool_use" or not get("string", block, "type") then
    return nil
  elseif block.type == "text" and not (get("string", block, "text") or ""):find "%S" then
    return nil
  end
  return block
end

---@param reply sbx.Reply
---@return table[]
local function echo(reply)
  local blocks, call_of = {}, {}
  for _, call in ipairs(reply.tool_calls) do
    call_of[call.native] = call
  end
  for _, native in ipairs(reply.native) do
    blocks[#blocks + 1] = echo_block(deltas.settle(native), call_of[native])
  end
  -- Thinking that was cut off has no signature, and a message may not end in any.
  local last = blocks[#blocks]
  if last and last.type == "thinking" and (last.signature or "") == "" then
    blocks[#blocks] = nil
  end
  if not blocks[1] or THOUGHTS[blocks[#blocks].type] then
    table.insert(blocks, { type = "text", text = common.NOTHING })
  end
  return { { role = "assistant", content = blocks } }
end

---@param model sbx.Model
---@return integer
local function default_max_tokens(model)
  local window = model.context_window or math.maxinteger
  return math.min(model.max_output or USUAL_MAX_TOKENS, window // 3)
end

---Without this, an effort would only make the answer longer or shorter.
---@param model sbx.Model
---@return table?
local function thinking_for(model)
  local effort = model.sampling.reasoning_effort
  if effort and model.has_adaptive_thinking ~= false then
    return { type = "adaptive" }
  elseif BUDGETS[effort] then
    local limit = get("number", model.sampling, "max_tokens") or default_max_tokens(model)
    return { type = "enabled", budget_tokens = math.min(BUDGETS[effort], limit * 3 // 4) }
  end
end

---@type sbx.Dialect
return {
  name = "messages",
  route = "/messages",
  history_field = "messages",
  max_tokens_field = "max_tokens",
  echo = echo,

  open = function(model, system, tools)
    return {
      stream = true,
      max_tokens = default_max_tokens(model),
      thinking = thinking_for(model),
      system = system,
      messages = {},
      tools = common.tools(tools, function(tool, parameters)
        return { name = tool.name, description = tool.description, input_schema = parameters }
      end),
    }
  end,

  message = function(role, content)
    return { role = role, content = { { type = "text", text = common.filled(content) } } }
  end,

  results = function(results)
    local blocks = {}
    for position, result in ipairs(results) do
      local content = common.filled(result.output)
      blocks[position] = { type = "tool_result", tool_use_id = result.id, content = content }
    end
    return { { role = "user", content = blocks } }
  end,

  mark = function(message)
    local blocks = table.move(message.content, 1, #message.content, 1, {})
    blocks[#blocks] = common.with(blocks[#blocks], "cache_control", CACHED)
    return { role = message.role, content = blocks }
  end,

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

  add_event = function(partial, event)
    local message = event.type == "message" and event or get("table", event, "message")
    for index, block in ipairs(list(message, "content")) do
      begin_block(partial, index - 1, list(block))
    end
    local index = get("number", event, "index")
    if index and get("table", event, "content_block") then
      begin_block(partial, index, event.content_block)
    elseif index then
      continue_block(partial, index, list(event, "delta"))
    end
    local usage = get("table", message or event, "usage")
    if usage then
      add_usage(partial, usage)
    end
    partial.begun = partial.begun or message ~= nil
    partial.ended = event.type == "message" or event.type == "message_stop"
    partial.finish_reason = get("string", message or event.delta, "stop_reason")
      or partial.finish_reason
  end,
}
