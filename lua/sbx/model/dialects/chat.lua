-- OpenAI's chat completions, which most servers speak.
local common = require "sbx.model.dialects.common"
local json = require "sbx.json"

local count, get, list = common.count, json.get, common.list

---Some providers count reasoning in the total, and not among the completion's tokens.
---@param draft sbx.Draft
---@param usage table
local function add_usage(draft, usage)
  local input = count(usage, "prompt_tokens")
  draft.cache_written = count(usage, "prompt_tokens_details", "cache_write_tokens")
  draft.tokens = {
    input = input,
    output = math.max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input),
    cached = count(usage, "prompt_tokens_details", "cached_tokens"),
    reasoning = count(usage, "completion_tokens_details", "reasoning_tokens"),
  }
end

---Some servers leave the index out, or give every call the same one; a new id starts a new call.
---@param draft sbx.Draft
---@param piece any
local function add_tool_piece(draft, piece)
  local index, id = get("number", piece, "index") or 0, get("string", piece, "id") or ""
  local call = draft.call_at[index]
  if not call or id ~= "" and call.id ~= "" and id ~= call.id then
    call = draft:begin_call(index)
  end
  if call.id == "" then
    call.id = id
  end
  if call.name == "" then
    call.name = get("string", piece, "function", "name") or ""
  end
  table.insert(call.pieces, common.arguments(list(piece, "function").arguments))
end

---@type sbx.Dialect
return {
  route = "/chat/completions",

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

  add_event = function(draft, event)
    local choice = get("table", event, "choices", 1)
    local delta = get("table", choice, "delta") or get("table", choice, "message")
    local field = get("string", delta, "reasoning_content") and "reasoning_content" or "reasoning"
    draft:add(get("string", delta, "content"), get("string", delta, field))
    draft.reasoning_field = get("string", delta, field) and field or draft.reasoning_field
    for _, piece in ipairs(list(delta, "tool_calls")) do
      add_tool_piece(draft, piece)
    end
    draft.begun = draft.begun or choice ~= nil
    draft.complete = draft.complete or get("table", choice, "message") ~= nil
    draft.finish_reason = get("string", choice, "finish_reason") or draft.finish_reason
    if get("table", event, "usage") then
      add_usage(draft, event.usage)
    end
  end,
}
