-- The fields of a request that the run and the provider decide, whoever wrote the rest.
local json = require "sbx.util.json"

local fields = {}

---@param model sbx.Model
---@param body table for chat completions
local function fit_chat(model, body)
  local name = model.provider.max_tokens_field
  if name then
    local limit = body.max_completion_tokens or body.max_tokens
    body.max_completion_tokens, body.max_tokens = nil, nil
    body[name] = limit
  end
  for _, field in ipairs(model.provider.refused_fields or {}) do
    body[field] = nil
  end
end

---Puts the run's model and sampling in place of whatever a request asks for.
---@param model sbx.Model
---@param dialect sbx.Dialect
---@param body table
---@param wants_caching boolean false if the request asks for that itself, or is not worth it
function fields.pin(model, dialect, body, wants_caching)
  local history = body[dialect.history_field]
  if wants_caching and json.get("boolean", model.provider.caches_on_request, dialect.name) then
    body.cache_control = { type = "ephemeral" }
  end
  local has_only_budget = model.takes_effort == false
    and json.get("number", body, "thinking", "budget_tokens")
  for field, value in pairs(model.sampling) do
    if value == json.null or field == "reasoning_effort" and has_only_budget then
      body[field] = nil
    else
      dialect.pin(body, field, value)
    end
  end
  if dialect.name == "chat" then
    fit_chat(model, body)
  end
  body.model, body[dialect.history_field] = model.id, history
end

---@param dialect sbx.Dialect
---@param body table
---@return number? tokens that it keeps free for the reply
function fields.max_tokens(dialect, body)
  return json.get("number", body, "max_completion_tokens")
    or json.get("number", body, dialect.max_tokens_field)
end

return fields
