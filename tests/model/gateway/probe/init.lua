-- Calls the gateway from inside real sandboxes, as a command agent that runs bash scripts.
--
--   local run <close> = probe.run(endpoint, { greet = "ask first && solve" })
--   run:answers("greet").first  --> { status = 200, body = "…", whole = true }
--
-- tools.sh has the commands that a script can use.
local docker = require "support.docker"
local model = require "support.model"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local probe = {}

probe.ROUTES = { "chat/completions", "responses", "messages" }
probe.AGENT = { "--agent=command", "--command", 'exec bash -c "$(cat)"' }

local SUITE = support.ROOT .. "/tests/model/gateway/probe/suite.lua"

-- A probe's run has all that support.runs gives a run, and the methods below.
local Run = {}

local function append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

-- Serves each task its own steps.
function probe.serve(steps_by_task, options)
  options = options or {}
  options.cues = {}
  for task, steps in pairs(steps_by_task) do
    options.cues["<" .. task .. ">"] = steps
  end
  return model.serve({ model.says "No task was named." }, options)
end

-- Starts a run with a task for each script, for a <close> variable. Options: env, files, program,
-- and agent (its flags).
function probe.start(endpoint, scripts, flags, options)
  options = options or {}
  local tasks = {}
  for id, script in pairs(scripts) do
    table.insert(tasks, { id = id, script = script })
  end
  table.sort(tasks, function(a, b)
    return a.id < b.id
  end)
  local folder = support.folder(options.files)
  sbx.fs.write(folder.path .. "/tasks.json", sbx.json.encode(tasks))

  local argv =
    { options.program or support.PROGRAM, SUITE, "--data=tasks.json", "--out=out", "-j4" }
  append(append(argv, options.agent or probe.AGENT), flags or {})
  local run = runs.within(folder)
  local base = getmetatable(run)
  run.program = support.background(
    endpoint and endpoint:flags(argv) or argv,
    { cwd = folder.path, env = options.env }
  )
  return setmetatable(run, {
    __index = function(_, name)
      return Run[name] or base[name]
    end,
    __close = function()
      local _ <close> = folder
      local _ <close> = run.program
    end,
  })
end

function probe.run(...)
  return probe.start(...):finish()
end

function Run:finish()
  self.code, self.stderr = self.program:wait()
  self.stdout = ""
  support.assert_lacks(self.stderr, "Sanitizer")
  support.assert_lacks(self.stderr, "runtime error")
  return self
end

function Run:result_of(task)
  for _, result in ipairs(self:results()) do
    if result.task == task then
      return result
    end
  end
  error(("%s has no result:\n%s"):format(task, self.stderr), 2)
end

-- The path of a file in the task's trial folder, or nil if there is no such folder yet.
function Run:path_of(task, name)
  local trials = self.path .. "/trials/" .. task
  local player = (sbx.fs.list(trials) or {})[1]
  return player and ("%s/%s/1/%s"):format(trials, player, name)
end

-- That file as it is now, or "" if it is not there yet.
function Run:text_of(task, name)
  local path = self:path_of(task, name)
  return path and sbx.fs.read(path) or ""
end

function Run:json_of(task, name)
  return sbx.json.decode(self:text_of(task, name))
    or error(("%s has no %s:\n%s"):format(task, name, self.stderr), 2)
end

-- Waits until the task's script has printed this.
function Run:await(task, text)
  support.eventually(function()
    return self:text_of(task, "agent.log"):find(text, 1, true)
  end)
end

-- Runs a program in the task's sandbox, beside its agent. The run must be on Docker.
function Run:exec(task, ...)
  docker.run("exec", self:json_of(task, "whereabouts.json").sandbox, ...)
end

-- What the gateway answered the task's script, by the name of each request.
function Run:answers(task)
  local answers = {}
  local log = self:text_of(task, "agent.log")
  for name, status, body, ending in log:gmatch "%-%-> (%S+) (%d+)\n(.-)\n<%-%- (%a+)" do
    answers[name] = { status = tonumber(status), body = body, whole = ending == "whole" }
  end
  return answers
end

function Run:statuses(task)
  local statuses = {}
  for name, answer in pairs(self:answers(task)) do
    statuses[name] = answer.status
  end
  return statuses
end

-- The requests that reached the endpoint from this task.
function probe.requests_of(endpoint, task)
  local requests = {}
  for _, request in ipairs(endpoint:requests()) do
    if sbx.json.encode(request.body):find("<" .. task .. ">", 1, true) then
      table.insert(requests, request)
    end
  end
  return requests
end

-- A line of a script that posts this body, with the scripted model unless it names another.
function probe.post(name, route, body)
  body.model = body.model or model.NAME
  return ("post %s /v1/%s '%s'\n"):format(name, route, sbx.json.encode(body))
end

return probe
