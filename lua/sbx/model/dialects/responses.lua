-- OpenAI's Responses API.
local common = require "sbx.model.dialects.common"
local deltas = require "sbx.model.deltas"
local json = require "sbx.util.json"

local count, get, list = common.count, json.get, common.list

local LOCAL_TOOLS = { ["function"] = true, custom = true, local_shell = true, apply_patch = true }
local FINAL = { completed = "stop", incomplete = "length", failed = "error", cancelled = "abort" }

---@param tool any
---@return boolean
local function runs_locally(tool)
  local kind = get("string", tool, "type")
  if kind == "namespace" then
    for _, member in ipairs(list(tool, "tools")) do
      if not runs_locally(member) then
        return false
      end
    end
    return true
  end
  return LOCAL_TOOLS[kind]
    or kind == "shell" and (get("string", tool, "environment", "type") or "local") == "local"
    or kind == "tool_search" and tool.execution == "client"
end

---@param item any
---@return sbx.Said
local function said_in(item)
  local kind = get("string", item, "type") or "message"
  if kind == "message" then
    return common.said(item)
  elseif kind:find("_output$") then
    local call_id = get("string", item, "call_id")
    return { role = "tool", text = common.text_of(item.output), call_id = call_id }
  end
  return { role = "assistant", text = "" }
end

---@param partial sbx.PartialReply
---@param item any
local function add_item(partial, item)
  local kind = get("string", item, "type")
  local native = deltas.merge(nil, common.without(item, {}))
  table.insert(partial.native, native)
  if kind == "message" then
    partial:add(common.text_of(item.content))
    for _, part in ipairs(list(item, "content")) do
      for _, token in ipairs(list(part, "logprobs")) do
        partial:add_sample("logprobs", get("number", token, "logprob"))
      end
    end
  elseif kind == "reasoning" then
    partial:add(nil, common.text_of(item.summary) .. common.text_of(item.content))
  elseif kind and get("string", item, "call_id") then
    local call = partial:begin_call(item.call_id)
    call.id, call.name, call.native = item.call_id, get("string", item, "name") or kind, native
    local freeform = item.input and { input = item.input }
    call.pieces[1] = common.arguments(item.arguments or item.action or item.operation or freeform)
  end
end

---@param partial sbx.PartialReply
---@param response table
local function add_ending(partial, response)
  -- Some servers leave items out of the stream, and others out of this.
  local output = list(response, "output")
  if #output >= #partial.native then
    partial:clear()
    for _, item in ipairs(output) do
      add_item(partial, item)
    end
  end
  local usage = get("table", response, "usage")
  local cause = get("string", response, "incomplete_details", "reason")
  partial.ended, partial.finish_reason = true, FINAL[response.status]
  if cause and cause ~= "max_output_tokens" then
    partial.finish_reason = cause
  end
  partial.cache_written = count(usage, "input_tokens_details", "cache_write_tokens")
  partial.cost = common.cost(usage)
  partial.tokens = usage
    and {
      input = count(usage, "input_tokens"),
      output = count(usage, "output_tokens"),
      cached = count(usage, "input_tokens_details", "cached_tokens"),
      reasoning = count(usage, "output_tokens_details", "reasoning_tokens"),
    }
end

---@param reply sbx.Reply
---@return table[]
local function echo(reply)
  local items, call_of = {}, {}
  for _, call in ipairs(reply.tool_calls) do
    call_of[call.native] = call
  end
  local function drop_unfollowed_reasoning()
    while items[1] and items[#items].type == "reasoning" do
      items[#items] = nil
    end
  end
  for _, native in ipairs(reply.native) do
    local item, call = deltas.settle(native), call_of[native]
    if call then
      item.call_id, item.name, item.arguments = call.id, common.mended(call)
      table.insert(items, item)
    elseif
      item.call_id
      or not item.type
      or item.type == "message" and not list(item, "content")[1]
    then
      drop_unfollowed_reasoning()
    else
      table.insert(items, item)
    end
  end
  drop_unfollowed_reasoning()
  return items[1] and items or { common.message("assistant", reply.content) }
end

---@type sbx.Dialect
return {
  name = "responses",
  route = "/responses",
  history_field = "input",
  max_tokens_field = "max_output_tokens",
  runs_locally = runs_locally,
  message = common.message,
  echo = echo,

  open = function(model, system, tools)
    return {
      stream = true,
      store = false,
      include = not model.provider.has_no_reasoning and { "reasoning.encrypted_content" } or nil,
      instructions = system,
      input = {},
      tools = common.tools(tools, function(tool, parameters)
        return {
          type = "function",
          name = tool.name,
          description = tool.description,
          parameters = parameters,
          strict = false, -- Or else every optional argument becomes a required one.
        }
      end),
    }
  end,

  results = function(results)
    local items = {}
    for position, result in ipairs(results) do
      local output = common.filled(result.output)
      items[position] = { type = "function_call_output", call_id = result.id, output = output }
    end
    return items
  end,

  history = function(body)
    local history = {}
    if get("string", body, "instructions") then
      history[1] = { role = "system", text = body.instructions }
    end
    local input = get("string", body, "input") and { { content = body.input } }
    for _, item in ipairs(input or list(body, "input")) do
      history[#history + 1] = said_in(item)
    end
    return history
  end,

  pin = function(body, field, value)
    if field == "reasoning_effort" then
      field, value = "reasoning", common.with(body.reasoning, "effort", value)
    end
    body[field == "max_tokens" and "max_output_tokens" or field] = value
  end,

  add_event = function(partial, event)
    local kind = get("string", event, "type") or ""
    local response = get("table", event, "response") or event
    partial.begun = partial.begun or kind:find("^response%.") ~= nil or FINAL[event.status] ~= nil
    response.status = response.status or kind:match("^response%.(%a+)$")
    partial.streamed = partial.streamed + #(get("string", event, "delta") or "")
    partial:count(get("string", event, "delta"))
    if kind == "response.output_item.done" then
      add_item(partial, event.item)
    elseif FINAL[response.status] then
      add_ending(partial, response)
    end
  end,
}
