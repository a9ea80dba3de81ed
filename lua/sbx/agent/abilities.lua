-- What a suite may hand an agent beside its prompt, and which agents can take it.
local errors = require "sbx.util.errors"
local validate = require "sbx.util.validate"

local abilities = {}

---@alias sbx.Ability "skills"|"mcp_stdio"|"mcp_http"|"mcp_sse"

---@class sbx.McpServer
---@field name string
---@field transport "stdio"|"http"|"sse"
---@field command? string[] for stdio
---@field url? string for the others
---@field headers? table<string, string>

abilities.ALL = { "skills", "mcp_stdio", "mcp_http", "mcp_sse" }

local SERVER = {
  name = validate.name,
  transport = validate.one_of { "stdio", "http", "sse" },
  command = validate.list(validate.text),
  url = validate.name,
  headers = validate.table,
}

---An agent that uses no model has no use for any of them, and so is never short of one.
---@param agent sbx.Agent
---@return table<sbx.Ability, true>
function abilities.of(agent)
  local set = {}
  for _, ability in ipairs(not agent.uses_model and abilities.ALL or agent.supports or {}) do
    set[ability] = true
  end
  return set
end

---@param servers? table[]
---@param call string
function abilities.check_servers(servers, call)
  for position, given in ipairs(servers or {}) do
    local where = ("%s: MCP server %d"):format(call, position)
    local server = validate.fields(given, SERVER, where)
    local address = server.transport == "stdio" and "command" or "url"
    for _, field in ipairs { "name", "transport", address } do
      validate.value(server[field], SERVER[field], ("%s: %s"):format(where, field))
    end
    for name, value in pairs(server.headers or {}) do
      validate.value(name, validate.name, where .. ": a header's name")
      validate.value(value, validate.text, ("%s: the header %s"):format(where, name))
    end
    if server.command and (server.url or server.headers) then
      errors.misuse("%s: give either command, for stdio, or url and headers", where)
    elseif server.command and not server.command[1] then
      errors.misuse("%s: command must start with a program", where)
    end
  end
end

---@param agent sbx.Agent
---@param assignment sbx.Assignment
---@return sbx.Ability? ability one that the assignment needs, and the agent lacks
function abilities.missing(agent, assignment)
  local has = abilities.of(agent)
  if assignment.skills and not has.skills then
    return "skills"
  end
  for _, server in ipairs(assignment.mcp_servers or {}) do
    if not has["mcp_" .. server.transport] then
      return "mcp_" .. server.transport
    end
  end
end

return abilities
