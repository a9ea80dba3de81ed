-- A small sandbox through which the vault is read and written.
local Client = require "sbx.remote.daytona.client"
local Sandbox = require "sbx.remote.daytona.sandbox"
local concurrent = require "sbx.util.concurrent"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local log = require "sbx.util.log"

---@class sbx.DaytonaHelper: sbx.Helper
---@field private client sbx.DaytonaClient
---@field private sandbox sbx.DaytonaSandbox
---@field private renewed number when its time to live was last set
---@field private spent string[] the files of scripts that have ended
local Helper = {}
Helper.__index = Helper

local MAX_OUTPUT, MAX_FILE = 16 << 20, 1 << 30

-- In units of the settings' patience. A call in progress never outlasts the helper.
local TTL, RENEWAL = 3, 0.5

-- Daytona's own log of a command drops NUL bytes and adds a line break, so files take its place.
-- A request whose reply is lost is sent again, and then only waits for the first.
local RUN = [[
rm -rf SPENT
if mkdir FILE.begun; then
  sh FILE.sh </dev/null >FILE.out 2>FILE.err
  echo $? >FILE.status
fi
until [ -s FILE.status ]; do sleep 1; done
(exit "$(cat FILE.status)")]]

---It has Daytona's default snapshot, and so needs nothing provisioned.
---@param client sbx.DaytonaClient
---@param labels table<string, string>
---@param volumes table[]
---@return sbx.DaytonaHelper
function Helper.start(client, labels, volumes)
  local sandbox = Sandbox.new(client, "sbx-helper")
  local self = { client = client, sandbox = sandbox, renewed = core.now(), spent = {} }
  setmetatable(self, Helper)
  local wanted = { labels = labels, volumes = volumes, ttl = TTL * client.settings.patience }
  local started, failure = pcall(sandbox.create, sandbox, wanted)
  if not started then
    self:__close()
    error(failure, 0)
  end
  return self
end

---@private
---@param request sbx.DaytonaRequest
---@return sbx.DaytonaRequest
function Helper:inside(request)
  local patience = self.client.settings.patience
  if core.now() > self.renewed + RENEWAL * patience then
    self.renewed = core.now()
    self.sandbox:set_ttl(TTL * patience)
  end
  return self.sandbox:inside(request)
end

---@param path string
---@param bytes string
function Helper:put(path, bytes)
  local boundary = core.uuid()
  local head = '--%s\r\nContent-Disposition: form-data; name="file"; filename="file"\r\n\r\n'
  self.client:request(self:inside {
    "POST",
    "/files/upload-v2",
    query = { path = path },
    content_type = "multipart/form-data; boundary=" .. boundary,
    body = head:format(boundary) .. bytes .. ("\r\n--%s--\r\n"):format(boundary),
    timeout = self.client.settings.patience,
  })
end

---@private
---@param path string
---@param max_bytes integer
---@return string
function Helper:download(path, max_bytes)
  local response = self.client:request(self:inside {
    "GET",
    "/files/download",
    query = { path = path },
    max_bytes = max_bytes,
    timeout = self.client.settings.patience,
    accepts = { 400, 404 },
  })
  if response.status >= 400 then
    local reason = self.client:quote(json.get("string", json.decode(response.body), "message"))
    Client.fail("cannot read %s: %s", self.client:quote(path), reason)
  end
  return response.body
end

---@param path string
---@return string
function Helper:get(path)
  return self:download(path, MAX_FILE)
end

---A plain request would be cut off long before a large archive is packed.
---@private
---@param command string
---@return integer status
function Helper:run_in_session(command)
  local client, session = self.client, core.uuid()
  local opening = { "POST", "/process/session", json = { sessionId = session }, accepts = { 409 } }
  client:request(self:inside(opening))
  local body = { command = command, runAsync = true }
  local begun =
    client:object(self:inside { "POST", "/process/session/%s/exec", session, json = body })
  local id = Client.field("string", begun, "cmdId")
  local ended, status = pcall(Client.await, client.settings.patience, function()
    local reply =
      client:object(self:inside { "GET", "/process/session/%s/command/%s", session, id })
    return json.get("number", reply, "exitCode"), "the helper's script is still running"
  end)
  -- This stops a command that has overrun.
  client:request(self:inside { "DELETE", "/process/session/%s", session, accepts = { 404 } })
  if not ended then
    error(status, 0)
  end
  return status --[[@as integer]]
end

---@param script string
---@return string
function Helper:sh(script)
  local file = "/tmp/sbx-" .. core.uuid()
  local names = { FILE = file, SPENT = table.concat(self.spent, " ") }
  self.spent = {}
  self:put(file .. ".sh", script)
  local status = self:run_in_session((RUN:gsub("%u+", names)))
  local _ <close> = concurrent.defer(function()
    table.insert(self.spent, file .. ".*")
  end)
  if status ~= 0 then
    local said = self.client:quote(self:download(file .. ".err", MAX_OUTPUT))
    Client.fail("the helper's script exited with %s: %s", status, said)
  end
  return self:download(file .. ".out", MAX_OUTPUT)
end

function Helper:__close()
  concurrent.shielded(function()
    local discarded, failure = pcall(self.sandbox.discard, self.sandbox)
    if not discarded and not errors.is(failure, "usage") then
      log.line("The helper stays until its time to live is over: %s", failure)
    end
  end)
end

return Helper
