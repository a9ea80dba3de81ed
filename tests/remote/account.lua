-- Someone at a laptop, with an account on the stand-in for Daytona.
local daytona = require "support.daytona"
local runs = require "support.runs"
local sbx = require "sbx"
local support = require "support"

local account = {}

-- Asks each task for its id. A task called "held…" waits for account:release, and one called
-- "errs…" raises until then. Each try leaves a file in the vault.
function account.quiz(ids, fields)
  return runs.quiz(runs.tasks(ids) .. [[
    run = function(task, trial)
      local is_on_worker = sbx.fs.kind "/vault/runs"
      local function is_released() return not is_on_worker or sbx.fs.kind "/vault/released" end
      if is_on_worker then
        sbx.fs.write(("/vault/tries/%s.%s"):format(task.id, sbx.uuid()), "")
      end
      assert(is_released() or not task.id:find "^errs", "not yet")
      while task.id:find "^held" and not is_released() do sbx.sleep(0.05) end
      trial:save("attempt.txt", tostring(trial.attempt))
      return trial:ask { prompt = "Say " .. task.id, reference = task.id:gsub("^wrong", "") }
    end,
  ]] .. (fields or ""))
end

local Account = {}
Account.__index = Account

-- For a <close> variable. The files are in the working folder, and the options are the stand-in's.
function account.new(files, options)
  local self = { service = daytona.serve(options), folder = support.folder(files) }
  self.path = assert(sbx.fs.real_path(self.folder.path))
  self.env = { SBX_REMOTE = "daytona", XDG_CACHE_HOME = self.path .. "/.cache" }
  for name, value in pairs(self.service.env) do
    self.env[name] = value
  end
  return setmetatable(self, Account)
end

function Account:sbx_lua(arguments, stdin)
  return support.sbx_lua(arguments, { cwd = self.path, env = self.env, stdin = stdin })
end

-- Runs `sbx-lua remote`, which must exit so.
function Account:remote(status, arguments, stdin)
  local result = self:sbx_lua({ "remote", table.unpack(arguments) }, stdin)
  local said = ("it exited with %d:\n%s%s"):format(result.code, result.stdout, result.stderr)
  assert(result.code == status, said)
  return result
end

function Account:launch(arguments)
  return (assert(self:remote(0, { "run", table.unpack(arguments) }).stdout:match "^(%S+)\n$"))
end

function Account:release()
  sbx.fs.write(self.service.vault .. "/released", "")
end

-- The paths of a worker's files in the vault that match.
function Account:files(id, worker, pattern)
  local folder, paths = ("%s/runs/%s/workers/%d"):format(self.service.vault, id, worker), {}
  for _, name in ipairs(sbx.fs.list(folder) or {}) do
    paths[#paths + 1] = name:find(pattern) and folder .. "/" .. name or nil
  end
  return paths
end

-- How often each task has been tried on a worker.
function Account:tries()
  local counts = {}
  for _, name in ipairs(sbx.fs.list(self.service.vault .. "/tries") or {}) do
    local task = name:match "(.*)%."
    counts[task] = (counts[task] or 0) + 1
  end
  return counts
end

function Account:await_try(task)
  support.eventually(function()
    return self:tries()[task]
  end)
end

-- Waits until the workers have removed themselves.
function Account:await_workers()
  support.eventually(function()
    return #self.service:sandboxes "worker" == 0
  end, 240)
end

-- A pulled run, to be read as runtime.runs reads any.
function Account:pulled(id)
  local run = runs.within(self.folder)
  run.path = ("%s/runs/%s"):format(self.path, id)
  return run
end

function Account:__close()
  local _ <close> = self.folder
  local _ <close> = self.service
end

return account
