-- OpenAI's chat completions, which most servers speak.
local common = require "sbx.model.dialects.common"
local deltas = require "sbx.model.deltas"
local faults = require "sbx.model.faults"
local json = require "sbx.util.json"

local count, get, list = common.count, json.get, common.list

-- What is read of a message and of a call. All else is gathered, to go back as it came.
local OF_A_MESSAGE = { role = true, content = true, tool_calls = true, index = true }
local OF_A_CALL = { index = true, id = true, type = true, ["function"] = true }
local OF_A_FUNCTION = { name = true, arguments = true }

---Some providers count reasoning in the total, and not among the completion's tokens.
---@param partial sbx.PartialReply
---@param usage table
local function add_usage(partial, usage)
  local input = count(usage, "prompt_tokens")
  partial.cache_written = count(usage, "prompt_tokens_details", "cache_write_tokens")
  partial.tokens = {
    input = input,
    output = math.max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input),
    cached = math.max(
      count(usage, "prompt_tokens_details", "cached_tokens"),
      count(usage, "prompt_cache_hit_tokens")
    ),
    reasoning = count(usage, "completion_tokens_details", "reasoning_tokens"),
  }
  partial.cost = common.cost(usage)
end

---Some servers leave the index out, or give every call the same one; a new id starts a new call.
---@param partial sbx.PartialReply
---@param piece any
local function add_tool_piece(partial, piece)
  local index, id = get("number", piece, "index") or 0, get("string", piece, "id") or ""
  local call, name = partial.call_at[index], get("string", piece, "function", "name") or ""
  local is_unnumbered = id == "" and not get("number", piece, "index") and name ~= ""
  if not call or is_unnumbered or id ~= "" and call.id ~= "" and id ~= call.id then
    call = partial:begin_call(index)
  end
  if call.id == "" then
    call.id = id
  end
  if call.name == "" then
    call.name = name
  end
  partial:add_arguments(call, common.arguments(list(piece, "function").arguments))
  local rest = common.without(piece, OF_A_CALL)
  rest["function"] = common.without(list(piece, "function"), OF_A_FUNCTION)
  call.native = deltas.merge(call.native, rest)
end

---Content is a text, or a list of parts with thinking among them.
---@param partial sbx.PartialReply
---@param content any
local function add_content(partial, content)
  local parts = list(content)
  if get("string", content) and content ~= "" then
    parts = json.array { { type = "text", text = content } }
  end
  for _, part in ipairs(parts) do
    local thinking = list(part).thinking
    partial:add(get("string", part, "text"), thinking and common.text_of(thinking))
  end
  if parts[1] then
    partial.native.parts = deltas.merge(partial.native.parts, parts)
  end
end

---@param partial sbx.PartialReply
---@param delta? table
local function add_delta(partial, delta)
  local reasoning = get("string", delta, "reasoning_content") or get("string", delta, "reasoning")
  for _, detail in ipairs(not reasoning and list(delta, "reasoning_details") or {}) do
    partial:add(nil, get("string", detail, "text") or get("string", detail, "summary"))
  end
  partial:add(get("string", delta, "refusal"), reasoning)
  add_content(partial, list(delta).content)
  for _, piece in ipairs(list(delta, "tool_calls")) do
    add_tool_piece(partial, piece)
  end
  partial.native.fields = deltas.merge(partial.native.fields, common.without(delta, OF_A_MESSAGE))
end

---vLLM and SGLang list ids apart, and llama.cpp puts each beside its logprob.
---@param partial sbx.PartialReply
---@param event table
---@param choice? table
local function add_samples(partial, event, choice)
  local prompt = get("table", event, "prompt_token_ids") or list(choice, "prompt_token_ids")
  for _, id in ipairs(partial.samples.prompt_token_ids[1] and {} or prompt) do
    partial:add_sample("prompt_token_ids", id)
  end
  local ids = get("table", choice, "token_ids")
    or get("table", choice, "provider_specific_fields", "token_ids")
  for _, id in ipairs(ids or {}) do
    partial:add_sample("completion_token_ids", id)
  end
  for _, token in ipairs(list(choice, "logprobs", "content")) do
    partial:add_sample("logprobs", get("number", token, "logprob"))
    partial:add_sample("completion_token_ids", not ids and get("number", token, "id"))
  end
end

---A router gives a reason of its own, and beside it the upstream's, which may say more.
---@param choice? table
---@return string?
local function finish_reason_of(choice)
  local native = get("string", choice, "native_finish_reason")
  local ending = faults.ending(native)
  if ending == "bad_call" or ending == "filtered" then
    return native
  end
  return (get("string", choice, "finish_reason") or ""):match ".+"
end

---@param reply sbx.Reply
---@return string|table[]
local function content_of(reply)
  local parts, has_more = deltas.settle(reply.native.parts) or {}, false
  for _, part in ipairs(parts) do
    has_more = has_more or get("string", part, "type") ~= "text"
  end
  local needs_text = not reply.tool_calls[1] and not reply.content:find "%S"
  if not has_more then
    return needs_text and common.NOTHING or reply.content
  elseif needs_text then
    table.insert(parts, { type = "text", text = common.NOTHING })
  end
  return parts
end

---@param reply sbx.Reply
---@return table[]
local function echo(reply)
  local message = deltas.settle(reply.native.fields) or {}
  message.role, message.content = "assistant", content_of(reply)
  for position, call in ipairs(reply.tool_calls) do
    local sent = deltas.settle(call.native)
    sent.id, sent.type = call.id, "function"
    sent["function"].name, sent["function"].arguments = common.mended(call)
    message.tool_calls = message.tool_calls or {}
    message.tool_calls[position] = sent
  end
  return { message }
end

---@type sbx.Dialect
return {
  name = "chat",
  route = "/chat/completions",
  history_field = "messages",
  max_tokens_field = "max_tokens",
  message = common.message,
  echo = echo,

  open = function(_, system, tools)
    return {
      stream = true,
      stream_options = { include_usage = true },
      messages = { system and common.message("system", system) },
      tools = common.tools(tools, function(tool, parameters)
        local about = { name = tool.name, description = tool.description, parameters = parameters }
        return { type = "function", ["function"] = about }
      end),
    }
  end,

  results = function(results)
    local messages = {}
    for position, result in ipairs(results) do
      local content = common.filled(result.output)
      messages[position] = { role = "tool", tool_call_id = result.id, content = content }
    end
    return messages
  end,

  history = function(body)
    local history = {}
    for position, message in ipairs(list(body, "messages")) do
      history[position] = common.said(message)
    end
    return history
  end,

  runs_locally = function(tool)
    local kind = get("string", tool, "type")
    return kind == "function" or kind == "custom"
  end,

  pin = function(body, field, value)
    if field == "max_tokens" and body.max_completion_tokens then
      body.max_tokens, field = nil, "max_completion_tokens"
    end
    body[field] = value
  end,

  add_event = function(partial, event)
    local choice = get("table", event, "choices", 1)
    add_delta(partial, get("table", choice, "delta") or get("table", choice, "message"))
    add_samples(partial, event, choice)
    partial.begun = partial.begun or choice ~= nil
    partial.complete = partial.complete or get("table", choice, "message") ~= nil
    partial.finish_reason = finish_reason_of(choice) or partial.finish_reason
    if get("table", event, "usage") then
      add_usage(partial, event.usage)
    end
  end,
}
