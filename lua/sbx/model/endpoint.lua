-- An OpenAI-compatible endpoint: its address, its key, and whether it serves the models asked for.
local BackOff = require "sbx.model.back_off"
local errors = require "sbx.errors"
local http = require "sbx.http"
local json = require "sbx.json"
local log = require "sbx.log"
local text = require "sbx.text"

---@class sbx.Endpoint
---@field url string what "/chat/completions" is added to
---@field private other_url? string tried if the first has no API, since a /v1 may be left off
---@field private query string
---@field private key? string
---@field key_variable string
---@field back_off sbx.BackOff
---@field entries table<string, table> what its list says of the models that were checked
local Endpoint = {}
Endpoint.__index = Endpoint

local SECONDS_TO_ANSWER = 120
local SECONDS_TO_DESCRIBE = 10
local SHORTEST_REAL_KEY = 16
local KEY_REFUSED = { [401] = true, [403] = true }

---Where the API may be, the likelier place first.
---@param origin string
---@param path string
---@return string, string?
local function candidate_urls(origin, path)
  path = path:gsub("/+", "/"):gsub("/$", ""):gsub("/chat/completions$", ""):gsub("/v1/v1$", "/v1")
  local url = origin .. path
  if path == "" then
    return url .. "/v1", url
  elseif path:find("/v%d[^/]*$") then
    return url
  end
  return url, url .. "/v1"
end

---@param given string
---@param key_variable string the environment variable that holds the key
---@return sbx.Endpoint
function Endpoint.new(given, key_variable)
  local origin, path, query = given:match("^%s*(https?://[^/?%s]+)([^?%s]*)(%S*)%s*$")
  if not origin then
    errors.usage("the base URL '%s' should look like http://localhost:8000/v1", given)
  end
  local url, other_url = candidate_urls(origin, path)
  local key = (os.getenv(key_variable) or ""):match("^%s*(.-)%s*$")
  if key:find("%c") then
    errors.usage("the key in %s holds a control character", key_variable)
  end
  return setmetatable({
    url = url,
    other_url = other_url,
    query = query,
    key = key ~= "" and key or nil,
    key_variable = key_variable,
    back_off = BackOff.new(),
    entries = {},
  }, Endpoint)
end

---The URL without any password in it, for messages and records.
---@return string
function Endpoint:address()
  return text.without_passwords(self.url)
end

---Providers echo keys in their errors. A very short one is a placeholder, such as "none".
---@param said string
---@return string
function Endpoint:redact(said)
  if not self.key or #self.key < 8 then
    return said
  end
  return (said:gsub(self.key:gsub("%p", "\\?%%%0"), "[key]"))
end

---A placeholder key such as "anything" may be a word of the model's own, which must not change.
---@param written string
---@return string
function Endpoint:redact_reply(written)
  if self.key and #self.key >= SHORTEST_REAL_KEY then
    return self:redact(written)
  end
  return written
end

---A transport's message may quote the whole URL, with a password or a key in it.
---@param message any
---@return string
function Endpoint:without_secrets(message)
  return (text.without_passwords(self:redact(tostring(message))):gsub("%?%S+", ""))
end

---@param route string
---@param body? string
---@param passed? table<string, string> an agent's own headers
---@return sbx.HttpRequest
function Endpoint:request(route, body, passed)
  local headers = {
    Authorization = self.key and "Bearer " .. self.key,
    ["Content-Type"] = "application/json",
  }
  if route == "/messages" then
    headers["x-api-key"], headers["anthropic-version"] = self.key, "2023-06-01"
  end
  for name, value in pairs(passed or {}) do
    headers[name] = value
  end
  local url = self.url .. route .. self.query
  return { url = url, headers = headers, body = body, timeout = SECONDS_TO_ANSWER }
end

---What the server says at a route of its own, beside /v1, if it has one.
---@param route string
---@param body? table
---@return table?
function Endpoint:ask_server(route, body)
  local request = self:request("", body and json.encode(body))
  request.url, request.timeout = self.url:gsub("/v1$", "") .. route, SECONDS_TO_DESCRIBE
  local response = http.request(request)
  return response and response.status == 200 and json.get("table", json.decode(response.body))
    or nil
end

---A refusal's status and the start of its body, with the mend where there is a usual one.
---@param status integer
---@param body string
---@return string
function Endpoint:describe_refusal(status, body)
  local mend, start = "", text.line(self:redact(body), 400)
  if KEY_REFUSED[status] and self.key then
    mend = (" (check the key in %s)"):format(self.key_variable)
  elseif KEY_REFUSED[status] then
    mend = (" (put a key in %s, or name a variable with --api-key-env)"):format(self.key_variable)
  elseif status == 400 and start:lower():find("support[^.]*tool") then
    mend = " (--tool-mode fenced works without tool calls)"
  end
  return ("%s answered HTTP %d: %s%s"):format(self:address(), status, start, mend)
end

---@private
---@param route string
---@param body? table
---@return sbx.HttpResponse
function Endpoint:ask_at_start(route, body)
  local response, message = http.request(self:request(route, body and json.encode(body)))
  if not response then
    errors.usage(
      "cannot reach %s: %s; check --base-url and that the server is up",
      self:address(),
      self:without_secrets(message)
    )
  end
  return response --[[@as sbx.HttpResponse]]
end

---Asks at each place where the API may be, and settles on the first whose response is accepted.
---@private
---@param route string
---@param body? table
---@param accepts fun(response: sbx.HttpResponse): any
---@return sbx.HttpResponse response the accepted one, or else the first
function Endpoint:find(route, body, accepts)
  local urls, first = { self.url, self.other_url }, nil
  for _, url in ipairs(urls) do
    self.url = url
    local response = self:ask_at_start(route, body)
    if accepts(response) then
      self.other_url = nil
      return response
    end
    first = first or response
  end
  self.url = urls[1]
  return first --[[@as sbx.HttpResponse]]
end

---@param response sbx.HttpResponse
---@return table<string, table>? entries by name; nil if it is no list of models
local function models_in(response)
  local listed = response.status == 200 and json.get("table", json.decode(response.body), "data")
  if not listed then
    return nil
  end
  local names = {}
  for _, model in ipairs(listed) do
    names[json.get("string", model, "id") or ""] = model
  end
  return names
end

---@param response sbx.HttpResponse
---@return boolean
local function is_web_page(response)
  return response.status == 200 and response.body:find("^%s*<") ~= nil
end

---@param response sbx.HttpResponse
---@return boolean
local function is_from_api(response)
  return response.status ~= 404 and response.status ~= 405 and not is_web_page(response)
end

---A busy server is left to the trials' retries, and some models refuse so short a reply.
---@param response sbx.HttpResponse
---@return boolean
local function rules_model_out(response)
  local status = response.status
  if status == 400 then
    return not response.body:find("max_%a*_?tokens")
  end
  return status ~= 200 and status ~= 429 and status < 500
end

---Servers take names that they do not list, such as aliases, so the smallest request decides.
---@private
---@param model string
---@param listed? table<string, table>
function Endpoint:try_unlisted(model, listed)
  local messages = { { role = "user", content = "Say OK." } }
  local request = { model = model, messages = messages, max_tokens = 1 }
  local response = self:find("/chat/completions", request, is_from_api)
  if response.status == 404 then
    local other = self:find("/messages", request, is_from_api)
    response = other.status == 200 and is_from_api(other) and other or response
  end
  local hint = "; check --model and --base-url"
  if KEY_REFUSED[response.status] then
    hint = ""
  elseif listed then
    hint = "; it lists " .. text.line(table.concat(text.sorted_keys(listed), ", "), 400)
  end

  if is_web_page(response) then
    errors.usage("%s answers with a web page, not as an API; check --base-url", self:address())
  elseif rules_model_out(response) then
    local refusal = self:describe_refusal(response.status, response.body)
    errors.usage("cannot use the model '%s': %s%s", model, refusal, hint)
  elseif listed then
    log.line("Warning: %s does not list the model '%s'%s", self:address(), model, hint)
  end
end

---Raises a usage error if nothing answers.
---@return table<string, table>? entries by name; nil if it gives no list
---@return sbx.HttpResponse
function Endpoint:list_models()
  local response = self:find("/models", nil, models_in)
  return models_in(response), response
end

---Raises a usage error for a wrong URL, key or model.
---@param models string[]
function Endpoint:check(models)
  local listed = self:list_models()
  for _, model in ipairs(models) do
    self.entries[model] = listed and (listed[model] or listed[model .. ":latest"])
    if not self.entries[model] then
      self:try_unlisted(model, listed)
    end
  end
end

return Endpoint
