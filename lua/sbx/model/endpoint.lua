-- Where models are served: the address, the key and headers, and how to keep those out of sight.
local BackOff = require "sbx.util.back_off"
local errors = require "sbx.util.errors"
local http = require "sbx.host.http"
local json = require "sbx.util.json"
local providers = require "sbx.model.providers"
local text = require "sbx.util.text"

---@class sbx.EndpointSettings
---@field base_url string
---@field api_key_env? string
---@field headers table<string, string> the variable that holds each, by lower-case name
---@field provider? string

---@class sbx.Endpoint
---@field url string what a route is added to
---@field settings sbx.EndpointSettings
---@field back_off sbx.BackOff
---@field private other_url? string tried if the first has no API, since a /v1 may be left off
---@field private query string
---@field private key? string
---@field private key_header? string
---@field private headers table<string, string>
---@field private secrets string[]
---@field private listing? { entries?: table<string, table>, response: sbx.HttpResponse }
local Endpoint = {}
Endpoint.__index = Endpoint

local SECONDS_TO_ANSWER = 120
local SECONDS_TO_DESCRIBE = 10
local SHORTEST_KEY = 8
local SHORTEST_REAL_KEY = 16
local MOST_PAGES = 50
local ANTHROPIC_VERSION = "2023-06-01"

Endpoint.KEY_REFUSED = { [401] = true, [403] = true }

---What to add to a 400 that says this.
local MENDS = {
  { "v1/responses", "--api responses speaks that API" },
  { "use 'max_completion_tokens'", "--provider openai sends that name" },
  { "support[^.]*tool", "--tool-mode fenced works without tool calls" },
}

---Where the API may be, the likelier place first.
---@param origin string
---@param path string
---@return string, string?
local function candidate_urls(origin, path)
  path = path:gsub("/+", "/"):gsub("/$", ""):gsub("/chat/completions$", "")
  path = path:gsub("/responses$", ""):gsub("/messages$", ""):gsub("/v1/v1$", "/v1")
  local url = origin .. path
  if path == "" then
    return url .. "/v1", url
  elseif path:find("/v%d[^/]*$") then
    return url
  end
  return url, url .. "/v1"
end

---@param variable? string
---@return string?
local function secret_in(variable)
  local value = (variable and os.getenv(variable) or ""):match("^%s*(.-)%s*$")
  if value:find("%c") then
    errors.usage("the key in %s holds a control character", variable)
  end
  return value ~= "" and value or nil
end

---@param settings sbx.EndpointSettings
---@return sbx.Endpoint
function Endpoint.new(settings)
  local origin, path, query = settings.base_url:match("^%s*(https?://[^/?%s]+)([^?%s]*)(%S*)%s*$")
  if not origin then
    errors.usage("the base URL '%s' should look like http://localhost:8000/v1", settings.base_url)
  end
  local url, other_url = candidate_urls(origin, path)
  local key, headers = secret_in(settings.api_key_env), {}
  local secrets = { key }
  for name, variable in pairs(settings.headers) do
    -- What was given as the variable's name may be the secret itself.
    headers[name] = secret_in(variable)
      or errors.usage(
        "the header %s takes the name of a variable that is set, and this one is not",
        name
      )
    -- A referer is no secret, and the model's own words may hold it.
    if not headers[name]:find "^https?://[^@?]*$" then
      table.insert(secrets, (headers[name]:gsub("^%a+ +(%S+)$", "%1")))
    end
  end
  return setmetatable({
    url = url,
    other_url = other_url,
    query = query,
    settings = settings,
    key = key,
    key_header = providers.describe(settings.provider, url, "").key_header,
    headers = headers,
    secrets = secrets,
    back_off = BackOff.new(),
  }, Endpoint)
end

---The URL without any password in it, for messages and records.
---@return string
function Endpoint:address()
  return text.without_passwords(self.url)
end

---Providers echo keys in their errors. A very short one is a placeholder, such as "none".
---@param said string
---@param shortest? integer
---@return string
function Endpoint:redact(said, shortest)
  for _, secret in ipairs(self.secrets) do
    if #secret >= (shortest or SHORTEST_KEY) then
      said = said:gsub(secret:gsub("%p", "\\?%%%0"), "[key]")
    end
  end
  return said
end

---A placeholder key such as "anything" may be a word of the model's own, which must not change.
---@param written string
---@return string
function Endpoint:redact_reply(written)
  return self:redact(written, SHORTEST_REAL_KEY)
end

---A transport's message may quote the whole URL, with a password or a key in it.
---@param message any
---@return string
function Endpoint:without_secrets(message)
  return (text.without_passwords(self:redact(tostring(message))):gsub("%?%S+", ""))
end

---@param route string
---@param body? string
---@param passed? table<string, string> an agent's own headers, by lower-case name
---@return sbx.HttpRequest
function Endpoint:request(route, body, passed)
  local headers = { ["content-type"] = "application/json" }
  local has_own_header = self.key_header and route ~= "/chat/completions"
  if not has_own_header then
    headers.authorization = self.key and "Bearer " .. self.key
  end
  if has_own_header or route == "/messages" or passed and passed["anthropic-version"] then
    headers[self.key_header or "x-api-key"] = self.key
    headers["anthropic-version"] = ANTHROPIC_VERSION
  end
  for _, more in ipairs { passed or {}, self.headers } do
    for name, value in pairs(more) do
      local is_list = name == "anthropic-beta" and headers[name]
      headers[name] = is_list and headers[name] .. "," .. value or value
    end
  end
  local query = route:find("?", 1, true) and self.query:gsub("^%?", "&") or self.query
  return {
    url = self.url .. route .. query,
    headers = headers,
    body = body,
    timeout = SECONDS_TO_ANSWER,
  }
end

---What the server says at a route of its own, beside /v1, if it has one.
---@param route string
---@param body? table
---@param seconds? number
---@return table?
function Endpoint:ask_server(route, body, seconds)
  local request = self:request("", body and json.encode(body))
  request.url, request.timeout = self.url:gsub("/v1$", "") .. route, seconds or SECONDS_TO_DESCRIBE
  local response = http.request(request)
  return response and response.status == 200 and json.get("table", json.decode(response.body))
    or nil
end

---A refusal's status and the start of its body, with the mend where there is a usual one.
---@param status integer
---@param body string
---@param has_no_mend? boolean
---@return string
function Endpoint:describe_refusal(status, body, has_no_mend)
  local start, variable, mend = text.line(self:redact(body), 400), self.settings.api_key_env, nil
  if Endpoint.KEY_REFUSED[status] and self.key then
    mend = "check the key in " .. variable
  elseif Endpoint.KEY_REFUSED[status] and variable then
    mend = ("put a key in %s, or name a variable with --api-key-env"):format(variable)
  elseif Endpoint.KEY_REFUSED[status] then
    mend = "name its key's variable with api_key_env"
  end
  for _, usual in ipairs((status == 400 or status == 404) and MENDS or {}) do
    mend = mend or start:lower():find(usual[1]) and usual[2]
  end
  local described = ("%s answered HTTP %d: %s"):format(self:address(), status, start)
  return mend and not has_no_mend and ("%s (%s)"):format(described, mend) or described
end

---Asks at each place where the API may be, and settles on the first whose response is accepted.
---Raises a usage error if nothing answers.
---@param route string
---@param accepts fun(response: sbx.HttpResponse): any
---@param body? table
---@param headers? table<string, string>
---@return sbx.HttpResponse response the accepted one, or else the first
function Endpoint:find(route, accepts, body, headers)
  local urls, first = { self.url, self.other_url }, nil
  for _, url in ipairs(urls) do
    self.url = url
    local response, message = http.request(self:request(route, body and json.encode(body), headers))
    if not response then
      local problem = "cannot reach %s: %s; check --base-url and that the server is up"
      errors.usage(problem, self:address(), self:without_secrets(message))
    elseif accepts(response) then
      self.other_url = nil
      return response
    end
    first = first or response
  end
  self.url = urls[1]
  return first --[[@as sbx.HttpResponse]]
end

---@param response sbx.HttpResponse
---@return table?
local function page_in(response)
  local page = response.status == 200 and json.decode(response.body)
  return json.get("table", page, "data") and page --[[@as table]]
end

---@private
---@param headers? table<string, string>
---@return { entries?: table<string, table>, response: sbx.HttpResponse }
function Endpoint:read_pages(headers)
  local response = self:find("/models", page_in, nil, headers)
  local page, entries = page_in(response), nil
  for _ = 1, page and MOST_PAGES or 0 do
    entries = entries or {}
    for _, entry in ipairs(json.get("table", page, "data") or {}) do
      entries[json.get("string", entry, "id") or ""] = json.get("table", entry)
    end
    local last = (json.get("string", page, "last_id") or ""):match "^[%w._:@-]+$"
    if not last or not json.get("boolean", page, "has_more") then
      break
    end
    page = page_in(self:find("/models?after_id=" .. last, page_in, nil, headers))
  end
  return { entries = entries, response = response }
end

---Raises a usage error if nothing answers.
---@return table<string, table>? entries by name; nil if it gives no list
---@return sbx.HttpResponse
function Endpoint:list_models()
  if not self.listing then
    self.listing = self:read_pages()
    local status = self.listing.response.status
    if not self.key_header and (status == 400 or Endpoint.KEY_REFUSED[status]) then
      local as_anthropic = self:read_pages { ["anthropic-version"] = ANTHROPIC_VERSION }
      self.listing = as_anthropic.entries and as_anthropic or self.listing
    end
  end
  return self.listing.entries, self.listing.response
end

return Endpoint
