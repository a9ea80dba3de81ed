-- What a request may not ask for: anything that would have the provider reach out on its behalf.
local common = require "sbx.model.dialects.common"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local get, list = json.get, common.list

local policy = {}

local FORBIDDEN_FIELDS = {
  web_search_options = "web search",
  search_parameters = "web search",
  enable_search = "web search",
  data_sources = "search",
  plugins = "plugins",
  mcp_servers = "MCP servers",
  container = "code execution",
  previous_response_id = "stored state",
  conversation = "stored state",
  background = "stored state",
  prompt = "stored state",
  models = "other models",
  fallbacks = "other models",
  api_base = "another endpoint",
  base_url = "another endpoint",
}

---An empty list asks for nothing, but an empty object asks for the defaults.
---@param value any
---@return boolean
local function is_set(value)
  if type(value) == "table" and next(value) == nil then
    return json.encode(value) == "{}"
  end
  return value ~= false and value ~= json.null
end

---Whether any part of a message, at any depth, is to be fetched from a URL.
---@param parts any
---@return boolean
local function fetches(parts)
  for _, part in ipairs(list(parts)) do
    for name, value in pairs(list(part)) do
      local url = (name == "source" or tostring(name):find("_url$"))
        and (get("string", value, "url") or name ~= "source" and get("string", value))
      local nested = name == "content" or name == "output"
      if url and not url:find("^data:") or nested and fetches(value) then
        return true
      end
    end
  end
  return false
end

---@param dialect sbx.Dialect
---@param holders table[] of lists of tools
---@return string? kind of the first that does not run in the sandbox
local function remote_tool(dialect, holders)
  for _, holder in ipairs(holders) do
    for _, tool in ipairs(list(holder, "tools")) do
      if not dialect.runs_locally(tool) then
        return text.line(get("string", tool, "type") or "", 60)
      end
    end
  end
end

---@param dialect sbx.Dialect
---@param body table
---@param model string
---@return string? objection
function policy.objection(dialect, body, model)
  if body.model ~= model then
    return ("this trial may use only the model '%s'"):format(model)
  end
  for name, value in pairs(body) do
    -- Some servers ignore the case of names.
    local plain = name:lower()
    if FORBIDDEN_FIELDS[plain] and is_set(value) then
      return ("%s is not allowed: it asks the provider for %s"):format(
        name,
        FORBIDDEN_FIELDS[plain]
      )
    elseif (plain == "messages" or plain == "input") and fetches(value) then
      return "content by URL is not allowed: the provider would fetch it"
    end
    local holders = plain == "tools" and { { tools = value } } or plain == "input" and list(value)
    local kind = holders and remote_tool(dialect, holders)
    if kind then
      return ("the tool type '%s' is not allowed: the provider would run it"):format(kind)
    end
  end
end

return policy
