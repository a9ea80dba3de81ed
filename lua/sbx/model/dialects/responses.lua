-- OpenAI's Responses API.
local common = require "sbx.model.dialects.common"
local json = require "sbx.json"

local count, get, list = common.count, json.get, common.list

local LOCAL_TOOLS = { ["function"] = true, custom = true, local_shell = true, apply_patch = true }
local FINAL = { completed = "stop", incomplete = "length", failed = "error" }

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

---@param draft sbx.Draft
---@param item any
local function add_item(draft, item)
  local kind = get("string", item, "type")
  if kind == "message" then
    draft:add(common.text_of(item.content))
  elseif kind == "reasoning" then
    draft:add(nil, common.text_of(item.summary) .. common.text_of(item.content))
  elseif kind and get("string", item, "call_id") then
    local call = draft:begin_call(item.call_id)
    call.id, call.name = item.call_id, get("string", item, "name") or kind
    local freeform = item.input and { input = item.input }
    call.pieces[1] = common.arguments(item.arguments or item.action or item.operation or freeform)
  end
end

---@param draft sbx.Draft
---@param response table
local function add_ending(draft, response)
  -- A stream has given its items already.
  for _, item in ipairs(draft:is_empty() and list(response, "output") or {}) do
    add_item(draft, item)
  end
  local usage = get("table", response, "usage")
  draft.ended, draft.finish_reason = true, FINAL[response.status]
  draft.tokens = usage
    and {
      input = count(usage, "input_tokens"),
      output = count(usage, "output_tokens"),
      cached = count(usage, "input_tokens_details", "cached_tokens"),
      reasoning = count(usage, "output_tokens_details", "reasoning_tokens"),
    }
end

---@type sbx.Dialect
return {
  route = "/responses",
  runs_locally = runs_locally,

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

  add_event = function(draft, event)
    local kind = get("string", event, "type") or ""
    local response = get("table", event, "response") or event
    draft.begun = draft.begun or kind:find("^response%.") ~= nil or FINAL[event.status] ~= nil
    response.status = response.status or kind:match("^response%.(%a+)$")
    draft.streamed = draft.streamed + #(get("string", event, "delta") or "")
    if kind == "response.output_item.done" then
      add_item(draft, event.item)
    elseif FINAL[response.status] then
      add_ending(draft, response)
    end
  end,
}
