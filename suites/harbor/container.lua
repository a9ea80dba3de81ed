-- A running sandbox as Harbor's tasks expect to be served: by bash, in the working folder, and with
-- files that root puts in and takes out.
local sbx = require "sbx"

---@class harbor.Container
---@field box sbx.Sandbox
---@field cwd string
---@field services table<string, harbor.Container>
---@field switches? sbx.Sandbox[] those whose network follows the phase, if it ever changes
---@field network? harbor.Network the one that holds for them
---@field known_tests? table<string, true> the names in /tests, when they were last listed
---@field private is_root boolean its own user, as whom the guest copies files
local Container = {}
Container.__index = Container

local FIRST_PAUSE = 0.05
local LONGEST_PATH, DEEPEST_PATH = 4095, 200

-- One by one, so that the target keeps its own owner and mode.
local MOVE_INTO = [[
trap 'rm -rf "$1"' EXIT
chown -hR 0:0 "$1" && mkdir -p "$2" || exit
for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
  if [ -e "$entry" ] || [ -L "$entry" ]; then cp -a "$entry" "$2" || exit; fi
done]]

---@param box sbx.Sandbox
---@param options sbx.SandboxOptions with which it was opened
---@return harbor.Container
function Container.new(box, options)
  local user = options.user or (options.image --[[@as sbx.Image]]):config().user or "root"
  local name = tostring(user):match "^[^:]*"
  local fields =
    { box = box, cwd = options.cwd, is_root = name == "root" or name == "0", services = {} }
  for service, its_options in pairs(options.services or {}) do
    fields.services[service] = Container.new(box.services[service], its_options)
  end
  return setmetatable(fields, Container)
end

---@param name string
---@return harbor.Container
function Container:member(name)
  return self.services[name] or self
end

---Runs one of the task's commands. The agent may have replaced the working folder meanwhile.
---@param command string
---@param options sbx.ExecOptions
---@param shell? string
---@return sbx.Result
function Container:run(command, options, shell)
  shell = shell or "bash"
  return self.box:exec(
    { shell, "-c", 'cd "$1" 2>/dev/null; shift\n' .. command, shell, self.cwd },
    options
  )
end

---Runs a script of our own.
---@param script string
---@param ... string its arguments
---@return sbx.Result
function Container:as_root(script, ...)
  return self.box:exec({ "sh", "-c", script, "sh", ... }, { user = 0, cwd = "/" })
end

---Copies a tree over a folder.
---@param tree sbx.Tree
---@param folder string
---@return boolean done
---@return string? problem
function Container:put(tree, folder)
  if self.is_root then
    local uploaded, problem = self.box:upload(tree, folder)
    return uploaded ~= nil, problem
  end
  local staging = "/logs/.sbx-" .. sbx.uuid()
  self:as_root('mkdir -p -m 777 "$1"', staging)
  local uploaded, problem = self.box:upload(tree, staging)
  local moved = self:as_root(MOVE_INTO, staging, folder)
  return uploaded ~= nil and moved.ok, problem or moved.stderr
end

---Lets the sandbox's own user, and so the host, read what other users have written.
---@param path string
function Container:expose(path)
  if not self.is_root then
    self:as_root('chmod -R a+rX "$1"', path)
  end
end

---The agent chose these paths, and a longer start may take one past what an archive can hold.
---@param branch sbx.Tree
---@param rename fun(path: string): string
---@return sbx.Tree?, string? message, string? code
local function renamed(branch, rename)
  local tree = sbx.tree()
  for old, entry in pairs(branch.entries) do
    local path = rename(old)
    if #path > LONGEST_PATH or select(2, path:gsub("/", "")) >= DEEPEST_PATH then
      return nil, "a path in it is too long", "bad_path"
    end
    tree.entries[path] = entry
  end
  return tree
end

---The guest exports only folders, and only what its own user may read. This takes the rest.
---@private
---@param path string
---@param name string
---@param selection sbx.Selection
---@return sbx.Tree?, string? message, string? code
function Container:take_copy(path, name, selection)
  local staging = "/tmp/.sbx-" .. sbx.uuid()
  local copied = self:as_root('mkdir "$2" && cp -RHp "$1" "$2/_"', path, staging)
  self:expose(staging)
  local found, message, code = self.box:export(staging, selection)
  self:as_root('rm -rf "$1"', staging)
  if not copied.ok then
    return nil, copied.stderr, "not_copied"
  elseif not found then
    return nil, message, code
  end
  return renamed(found, function(inner)
    return name .. inner:sub(2)
  end)
end

---Copies a file or a folder out, to stand in a tree under `name`.
---@param path string
---@param name string
---@param selection sbx.Selection
---@return sbx.Tree?, string? message, string? code
function Container:take(path, name, selection)
  local found, message, code = self.box:export(path, selection)
  if code == "not_folder" or code == "denied" then
    return self:take_copy(path, name, selection)
  elseif not found then
    return nil, message, code
  end
  found.entries[""] = { kind = "folder", mode = tonumber("755", 8) }
  return renamed(found, function(inner)
    return inner == "" and name or name .. "/" .. inner
  end)
end

---@param path string
---@return string
function Container:absolute(path)
  local whole = path:find "^/" and path or self.cwd .. "/" .. path
  return (whole:gsub("/+$", ""):gsub("/%.$", ""))
end

---@param network harbor.Network
function Container:use_network(network)
  if self.switches and self.network ~= network then
    self.network = network
    for _, box in ipairs(self.switches) do
      box:set_network(network)
    end
  end
end

---Waits at least as long as Harbor would, but looks more often at first.
---@param check? harbor.Healthcheck
---@return string? problem
function Container:await_health(check)
  if not check then
    return nil
  end
  local patience, pause, tries =
    check.start_period + (check.retries - 1) * check.interval, FIRST_PAUSE, 0
  while true do
    local result = self:run(check.command, { timeout = check.timeout, max_output = 2000 })
    tries = tries + 1
    if result.ok then
      return nil
    elseif patience <= 0 and tries >= check.retries then
      return ("its health check gave %s\n%s%s"):format(
        sbx.text.ending(result),
        result.stdout,
        result.stderr
      )
    end
    pause = math.max(math.min(2 * pause, check.interval), FIRST_PAUSE)
    sbx.sleep(pause)
    patience = patience - pause
  end
end

function Container:__close()
  self.box:close()
end

return Container
