-- Requests to Daytona: the key, retries, bounded waits, and errors that are safe to show.
local BackOff = require "sbx.util.back_off"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local http = require "sbx.host.http"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local units = require "sbx.util.units"

---@class sbx.DaytonaClient
---@field settings sbx.DaytonaSettings
---@field private secrets string[]
---@field private back_off sbx.BackOff
local Client = {}
Client.__index = Client

---It must do no harm twice: it is sent again after a fault, and by libcurl if a connection breaks.
---@class sbx.DaytonaRequest
---@field [1] string the method
---@field [2] string the path, with a %s for each word that follows it
---@field base? string in place of the API's URL
---@field query? table<string, string|integer>
---@field json? table
---@field body? string
---@field content_type? string
---@field max_bytes? integer
---@field timeout? number
---@field accepts? integer[] statuses that are an answer, beside those of success

local MOST_TRIES = 5
local TIMEOUT = 120
local FIRST_PAUSE, LONGEST_PAUSE = 0.02, 3
local LONGEST_QUOTE = 600

-- Hiding a value such as "1" would only garble a message.
local SHORTEST_SECRET = 4

local REFUSALS = {
  [401] = "Daytona does not accept DAYTONA_API_KEY",
  [403] = "Daytona does not allow this to DAYTONA_API_KEY",
}

---@param settings sbx.DaytonaSettings
---@return sbx.DaytonaClient
function Client.new(settings)
  local self = setmetatable({ settings = settings, secrets = {}, back_off = BackOff.new() }, Client)
  self:hide(settings.key)
  self:hide(settings.worker_key)
  return self
end

---@param format string
---@return any never
function Client.fail(format, ...)
  error(errors.new("remote", "infrastructure", format:format(...)))
end

---@param word string|integer
---@return string
function Client.escape(word)
  return (
    tostring(word):gsub("[^%w._~-]", function(character)
      return ("%%%02X"):format(character:byte())
    end)
  )
end

---Keeps a value out of all that is quoted from now on.
---@param secret string
function Client:hide(secret)
  if #secret >= SHORTEST_SECRET then
    table.insert(self.secrets, secret)
    table.insert(self.secrets, json.encode(secret):sub(2, -2))
    -- One secret may be part of another.
    table.sort(self.secrets, function(a, b)
      return #a > #b
    end)
  end
end

---What the service said, as one printable line without secrets.
---@param said string?
---@return string
function Client:quote(said)
  said = said or ""
  for _, secret in ipairs(self.secrets) do
    said = said:gsub(secret:gsub("%p", "%%%0"), "[secret]")
  end
  return said:find "%S" and text.line(said, LONGEST_QUOTE) or "no reason was given"
end

---@param request sbx.DaytonaRequest
---@return string
local function path_of(request)
  local words = {}
  for position = 3, #request do
    words[position - 2] = Client.escape(request[position])
  end
  return request[2]:format(table.unpack(words))
end

---@param request sbx.DaytonaRequest
---@return string
local function query_of(request)
  local settings = {}
  for position, name in ipairs(text.sorted_keys(request.query or {})) do
    settings[position] = name .. "=" .. Client.escape(request.query[name])
  end
  return settings[1] and "?" .. table.concat(settings, "&") or ""
end

---A rate limit's header is named for its kind, as in Retry-After-sandbox-create.
---@param response sbx.HttpResponse
---@return string?
local function retry_after(response)
  for _, name in ipairs(text.sorted_keys(response.headers)) do
    if name:find "^retry%-after" then
      return response.headers[name]
    end
  end
end

---@private
---@param request sbx.DaytonaRequest
---@return sbx.HttpResponse with the status 0 and the reason as its body, if none came
function Client:send(request)
  local headers = { Authorization = "Bearer " .. self.settings.key } ---@type table
  headers["X-Daytona-Organization-ID"] = self.settings.organisation
  headers["Content-Type"] = request.json and "application/json" or request.content_type
  local response, message, code = http.request {
    method = request[1],
    url = (request.base or self.settings.url) .. path_of(request) .. query_of(request),
    headers = headers,
    body = request.json and json.encode(request.json) or request.body,
    max_bytes = request.max_bytes,
    timeout = request.timeout or math.min(TIMEOUT, self.settings.patience),
  }
  if code == "too_large" then
    Client.fail("Daytona: %s %s: %s", request[1], self:quote(path_of(request)), message)
  end
  return response or { status = 0, headers = {}, body = message }
end

---@param request sbx.DaytonaRequest
---@param response sbx.HttpResponse
---@return any never
function Client:refuse(request, response)
  local status, reply = response.status, json.decode(response.body)
  local said = self:quote(json.get("string", reply, "message") or response.body)
  local asked = ("%s %s"):format(request[1], self:quote(path_of(request)))
  -- The toolbox answers 403 for a file that cannot be read.
  if REFUSALS[status] and json.get("string", reply, "code") ~= "FILE_ACCESS_DENIED" then
    errors.usage("%s (%s): %s", REFUSALS[status], asked, said)
  elseif status == 0 then
    local url = self:quote(request.base or self.settings.url)
    Client.fail("Daytona at %s did not answer %s: %s", url, asked, said)
  elseif status // 100 == 3 then
    Client.fail("Daytona answered %s with a redirect, which the key does not follow", asked)
  end
  return Client.fail("Daytona answered %s with %d: %s", asked, status, said)
end

---@param request sbx.DaytonaRequest
---@param status integer
---@return boolean
local function is_answer(request, status)
  for _, accepted in ipairs(request.accepts or {}) do
    if accepted == status then
      return true
    end
  end
  return status // 100 == 2
end

---Raises unless the status is of success, or one that the request accepts.
---@param request sbx.DaytonaRequest
---@return sbx.HttpResponse
function Client:request(request)
  local deadline, faults, tries = core.now() + self.settings.patience, 0, 0
  while true do
    local response = self:send(request)
    local is_fault = response.status == 0 or response.status >= 500
    if is_answer(request, response.status) then
      return response
    end
    faults, tries = faults + (is_fault and 1 or 0), tries + 1
    if response.status ~= 429 and not (is_fault and faults < MOST_TRIES) then
      self:refuse(request, response)
    end
    local cause = { message = "Daytona is busy", retry_after = retry_after(response) }
    local pause = math.max(self.back_off:extend(tries, cause), FIRST_PAUSE * tries)
    if core.now() + pause > deadline then
      self:refuse(request, response)
    end
    concurrent.sleep(pause)
  end
end

---The JSON object that a request is answered with, or nil for a status that it accepts.
---@param request sbx.DaytonaRequest
---@return table?
function Client:object(request)
  local response = self:request(request)
  if response.status // 100 ~= 2 then
    return nil
  end
  local reply = json.decode(response.body)
  if type(reply) ~= "table" or reply == json.null then
    local message = "%s answered %s with no JSON object, so is it Daytona's API? %s"
    Client.fail(message, self.settings.url, request[1], self:quote(response.body))
  end
  return reply
end

---A field that the API promises.
---@param kind type
---@param reply table?
---@param name string
---@return any
function Client.field(kind, reply, name)
  return json.get(kind, reply, name) or Client.fail("Daytona's reply has no %s '%s'", kind, name)
end

---Looks, ever less often, until there is something to return.
---@generic T
---@param seconds number
---@param look fun(): T?, string? gives the result, or else what is still the case
---@return T
function Client.await(seconds, look)
  local deadline, pause = core.now() + seconds, FIRST_PAUSE
  while true do
    local result, situation = look()
    if result then
      return result
    elseif core.now() >= deadline then
      Client.fail("%s after %s", situation, units.show_duration(seconds))
    end
    concurrent.sleep(math.min(pause, math.max(deadline - core.now(), 0)))
    pause = math.min(2 * pause, LONGEST_PAUSE)
  end
end

return Client
