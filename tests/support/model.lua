-- A scripted model on loopback, which speaks chat completions, Responses and Anthropic Messages.
--
--   local endpoint <close> = model.serve { model.runs "ls", model.says "Done." }
--   support.sbx_lua(endpoint:flags { "suite.lua" })
--   endpoint:heard(2)  --> what the model was told of `ls`
--
-- Each request takes the next step of the script, and the last step is repeated for ever.
local sbx = require "sbx"
local shell_word = require("sbx.util.text").shell_word
local support = require "support"

local model = {}

model.NAME = "scripted"
model.USAGE = { prompt_tokens = 100, completion_tokens = 10 }

-- One server-sent event that adds `delta` to a chat completion.
function model.event(delta, finish_reason)
  local choice = { index = 0, delta = delta, finish_reason = finish_reason or sbx.json.null }
  return ("data: %s\n\n"):format(sbx.json.encode { choices = { choice } })
end

-- A step that streams these deltas of a chat completion, whatever the request asks. Options:
-- finish_reason, and usage (false for none).
function model.streams(deltas, options)
  options = options or {}
  local chunks = {}
  for position, delta in ipairs(deltas) do
    chunks[position] = model.event(delta)
  end
  table.insert(chunks, model.event({}, options.finish_reason or "stop"))
  if options.usage ~= false then
    local last = { choices = sbx.json.array(), usage = options.usage or model.USAGE }
    table.insert(chunks, ("data: %s\n\n"):format(sbx.json.encode(last)))
  end
  table.insert(chunks, "data: [DONE]\n\n")
  return { headers = { ["Content-Type"] = "text/event-stream" }, chunks = chunks }
end

-- A step that answers on any route, streamed or whole as the request asks. Fields: text, reasoning,
-- calls (a list of { name, arguments }), finish_reason, and usage (false for none). The last two
-- are in the terms of chat completions.
function model.replies(fields)
  local calls = sbx.json.array()
  for position, call in ipairs(fields.calls or {}) do
    calls[position] = { id = "call_" .. sbx.uuid(), name = call.name, arguments = call.arguments }
  end
  local reply = {
    text = fields.text,
    reasoning = fields.reasoning,
    calls = calls,
    finish_reason = fields.finish_reason,
    usage = fields.usage ~= false and (fields.usage or model.USAGE) or nil,
  }
  return { reply = reply }
end

-- Options: finish_reason and usage.
function model.says(text, options)
  options = options or {}
  return model.replies { text = text, finish_reason = options.finish_reason, usage = options.usage }
end

-- A step that calls a tool. The arguments are text, so that they can be broken.
function model.calls(tool, arguments)
  return model.replies { calls = { { name = tool, arguments = arguments } } }
end

function model.runs(command)
  return model.calls("bash", sbx.json.encode { command = command })
end

-- A step that sends this response as it is.
function model.responds(status, body, headers)
  return { status = status, chunks = { body }, headers = headers }
end

local function pausing(pause, text)
  return { reply = model.says(text).reply, pause = pause }
end

-- A step that sends half of a reply, and then breaks the connection.
function model.drops(text)
  return pausing("drop", text)
end

-- A step that sends half of a reply, and never ends it.
function model.hangs()
  return pausing("hang", "Let me think")
end

-- A step that sends half of a reply, and the rest once there is a file at `endpoint.release`.
function model.holds(text)
  return pausing("hold", text)
end

local orders, answers

-- Gives model_launcher.py an order, and returns its answer. It lasts as long as this process.
local function tell_launcher(order)
  if not orders then
    local folder <close> = support.folder()
    local pipe = folder.path .. "/answers"
    assert(sbx.host.exec({ "mkfifo", pipe }).ok)
    local program = support.ROOT .. "/tests/support/model_launcher.py"
    local words = { support.PYTHON, "-BS", shell_word(program), ">", shell_word(pipe) }
    orders = assert(io.popen("exec " .. table.concat(words, " "), "w"))
    answers = assert(io.open(pipe))
  end
  assert(orders:write(order, "\n"):flush())
  return assert(answers:read "l", "the model's launcher has ended")
end

local Endpoint = {}
Endpoint.__index = Endpoint

-- Starts the endpoint, for a <close> variable. The script is a list of steps for model.NAME, or a
-- table of such lists by model. Options:
--   key           then required: as x-api-key on the Messages route, and as a bearer on the others
--   prefix        "/v1"
--   lists_models  true
--   listing       more fields for each model in the list, such as { max_model_len = 4096 }
--   pages         JSON documents by path, such as { ["/props"] = { … } }, for GET and POST alike
--   cues          lists of steps by a word, for the requests that hold that word
--   provider      a strict stand-in from support/providers, such as "anthropic"
--   window        the stand-in's context window, in tokens of four bytes
function model.serve(script, options)
  options = options or {}
  local prefix = options.prefix or "/v1"
  local folder = support.folder {
    ["requests.jsonl"] = "",
    ["script.json"] = sbx.json.encode {
      models = script[1] and { [model.NAME] = script } or script,
      key = options.key,
      prefix = prefix,
      lists_models = options.lists_models ~= false,
      listing = options.listing or {},
      pages = options.pages or {},
      cues = options.cues or {},
      provider = options.provider,
      window = options.window,
    },
  }
  local pid, port = tell_launcher("start " .. folder.path):match "^(%d+) (%d+)$"
  local origin = "http://127.0.0.1:" .. port
  return setmetatable({
    origin = origin,
    url = origin .. prefix,
    release = folder.path .. "/released",
    folder = folder,
    pid = pid,
  }, Endpoint)
end

-- These arguments of sbx-lua, and then those that choose the scripted model.
function Endpoint:flags(arguments)
  arguments = arguments or {}
  local flags = table.move(arguments, 1, #arguments, 1, {})
  return table.move({ "--model", model.NAME, "--base-url", self.url }, 1, 4, #flags + 1, flags)
end

-- The requests to the model so far, each as { path, headers, body, at }. `at` is in seconds.
-- A stand-in adds `refused`, its reason, or `usage`, what it counted.
function Endpoint:requests()
  local requests = {}
  for line in io.lines(self.folder.path .. "/requests.jsonl") do
    local request = assert(sbx.json.decode(line))
    if request.body ~= sbx.json.null and not request.path:find "^/api/%a+$" then
      table.insert(requests, request)
    end
  end
  return requests
end

-- The text of the last message in that request.
function Endpoint:heard(number)
  local messages = assert(self:requests()[number], "there was no such request").body.messages
  return messages[#messages].content
end

function Endpoint:__close()
  local _ <close> = self.folder
  if self.pid then
    tell_launcher("stop " .. self.pid)
    self.pid = nil
  end
end

return model
