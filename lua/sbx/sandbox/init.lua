-- Sandboxes. What their content can cause comes back as `nil, message, code`; the rest raises.
local Process = require "sbx.sandbox.process"
local command = require "sbx.sandbox.command"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local images = require "sbx.sandbox.image"
local limits = require "sbx.sandbox.limits"
local text = require "sbx.util.text"
local transfer = require "sbx.host.transfer"
local trees = require "sbx.host.tree"
local validate = require "sbx.util.validate"

local must = errors.must

local sandbox = {}

---@class sbx.Mount
---@field source string on the engine's machine
---@field target string
---@field writable? boolean

---@class sbx.SandboxOptions
---@field image? sbx.Image|sbx.Recipe
---@field limits? sbx.Limits
---@field capabilities? "none"|"container"
---@field network? boolean
---@field read_only? boolean
---@field tmpfs? table<string, integer|string> sizes by path
---@field mounts? sbx.Mount[]
---@field user? string|integer
---@field env? table<string, string|number>
---@field cwd? string
---@field labels? table<string, string|number>

---What a trial wants to know of the sandboxes that it hands out.
---@class sbx.SandboxWatcher
---@field on_exec? fun(argv: string[], result: sbx.Result)
---@field monitor? sbx.UsageMonitor is read now and then, and before the sandbox is closed
---@field on_leftover? fun(message: string) hears of a failed removal, in place of an error

---@class sbx.Sandbox
---@field name string what the engine calls it
---@field package handle sbx.core.Sandbox
---@field private running table<sbx.Process, true>
---@field private watcher sbx.SandboxWatcher
local Sandbox = { __name = "sbx.Sandbox" }
Sandbox.__index = Sandbox

local DEFAULT_MAX_FILE = 64 << 20

sandbox.OPTIONS = {
  image = validate.table,
  limits = validate.table,
  capabilities = validate.one_of { "none", "container" },
  network = validate.boolean,
  read_only = validate.boolean,
  tmpfs = validate.table,
  mounts = validate.list(validate.table),
  user = validate.any_of("a user's name or id", validate.name, validate.integer(0)),
  env = validate.settings,
  cwd = validate.absolute_path,
  labels = validate.settings,
}

local MOUNT =
  { source = validate.name, target = validate.absolute_path, writable = validate.boolean }

---@param sizes table<string, integer|string>
---@return { path: string, size: integer }[]
local function tmpfs_list(sizes)
  local some_size = validate.rule("a size such as 64m", function(value)
    return validate.size(value) ~= 0 and validate.size(value)
  end)
  local list = {}
  for path, size in pairs(sizes) do
    path = validate.value(
      path,
      validate.absolute_path,
      'sbx.sandbox: a key of tmpfs = { ["/tmp"] = … }'
    )
    list[#list + 1] = { path = path, size = validate.value(size, some_size, "the tmpfs " .. path) }
  end
  return list
end

---@param mounts sbx.Mount[]
---@return sbx.Mount[]
local function mount_list(mounts)
  for position, given in ipairs(mounts) do
    local name = ("sbx.sandbox: mount %d"):format(position)
    local mount = validate.fields(given, MOUNT, name)
    validate.value(mount.target, MOUNT.target, name .. ": target")
    if not validate.value(mount.source, MOUNT.source, name .. ": source"):find("^/") then
      mount.source = must(core.real_path(mount.source))
    end
    mounts[position] = mount
  end
  return mounts
end

---@param options sbx.SandboxOptions
---@param watcher sbx.SandboxWatcher
---@return sbx.Sandbox
function sandbox.open_watched(options, watcher)
  local request = validate.fields(options, sandbox.OPTIONS, "sbx.sandbox")
  validate.value(request.image, validate.table, "sbx.sandbox: image")
  local given_limits = validate.fields(request.limits, limits.OF_SANDBOX, "sbx.sandbox: limits")
  for name, limit in pairs(given_limits) do
    request[name] = limit
  end
  for _, label in ipairs(request.labels or {}) do
    if label:find("^sbx%.") then
      errors.misuse(
        "sbx.sandbox: labels that start with 'sbx.' are taken: %s",
        text.line(label, 60)
      )
    end
  end
  request.user = request.user and tostring(request.user)
  request.tmpfs = tmpfs_list(request.tmpfs or {})
  request.mounts = mount_list(request.mounts or {})

  local image = images.is(request.image) and request.image or images.obtain(request.image)
  local handle = must(core.sandbox(image.handle, request))
  local box = { name = handle:name(), handle = handle, running = {}, watcher = watcher }
  return setmetatable(box, Sandbox)
end

---@param options sbx.SandboxOptions
---@return sbx.Sandbox
function sandbox.open(options)
  return sandbox.open_watched(options, {})
end

---@param value any
---@return boolean
function sandbox.is(value)
  return getmetatable(value) == Sandbox
end

---Has the guest listen on the sandbox's loopback.
---@param box sbx.Sandbox
---@return integer port
---@return fun(): sbx.core.Tunnel accept waits for the next connection
function sandbox.listen(box)
  return must(core.listen(box.handle)), function()
    return must(core.accept(box.handle))
  end
end

---Has the guest make a terminal.
---@param box sbx.Sandbox
---@return sbx.core.Tunnel
---@return string path what a command opens to use it
function sandbox.terminal(box)
  local tunnel, path, code, blame = core.terminal(box.handle)
  return must(tunnel, path, code, blame), path
end

---Runs a command to its end. A string runs under `sh -c`.
---@param argv string|string[]
---@param options? sbx.ExecOptions
---@return sbx.Result
function Sandbox:exec(argv, options)
  local request = command.request(argv, options, "box:exec")
  local result = must(self.handle:exec(request))
  if self.watcher.monitor then
    self.watcher.monitor:read_if_stale(self.handle)
  end
  if self.watcher.on_exec then
    self.watcher.on_exec(request.argv, result)
  end
  return result
end

---Starts a command and returns at once.
---@param argv string|string[]
---@param options? sbx.ExecOptions
---@return sbx.Process
function Sandbox:spawn(argv, options)
  local handle = must(self.handle:spawn(command.request(argv, options, "box:spawn")))
  return Process.new(handle, self.running)
end

---@param path string
---@param options? { max_bytes?: integer|string } 64 MiB by default
---@return string?, string? message, string? code
function Sandbox:read(path, options)
  validate.value(path, validate.text, "box:read: the path")
  local max_bytes = validate.fields(options, { max_bytes = validate.size }, "box:read").max_bytes
  return errors.returning(errors.of_content, function()
    return must(self.handle:read(path, max_bytes or DEFAULT_MAX_FILE))
  end)
end

---Makes the parent folders too.
---@param path string
---@param bytes string
---@return true?, string? message, string? code
function Sandbox:write(path, bytes)
  validate.value(path, validate.text, "box:write: the path")
  validate.value(bytes, validate.string, "box:write: the content")
  return errors.returning(errors.of_content, function()
    return must(self.handle:write(path, bytes))
  end)
end

---A tree's paths may be a model's, however deep or long.
---@param failure sbx.Error
---@return boolean
local function of_content_or_path(failure)
  return errors.of_content(failure) or failure.code == "bad_path"
end

---Copies a tree, or a file or folder of the host, to `path`.
---@param source string|sbx.Tree
---@param path string
---@param selection? sbx.Selection for a folder of the host
---@return sbx.Transferred?, string? message, string? code
function Sandbox:upload(source, path, selection)
  validate.value(path, validate.name, "box:upload: the path in the sandbox")
  local from_host = not trees.is(source)
  if from_host then
    validate.value(source, validate.name, "box:upload: the source")
  elseif selection then
    errors.misuse("box:upload: a selection is for a folder of the host; use tree:filter")
  end
  selection = transfer.selection(selection, "box:upload")
  return errors.returning(of_content_or_path, function()
    local folder <close> = from_host and must(core.read_folder(source --[[@as string]], selection))
    local writer <close> = must(self.handle:write_tree(path))
    local reader = folder or trees.reader(source --[[@as sbx.Tree]])
    return (transfer.copy(reader, writer, transfer.is_ordinary))
  end)
end

---The sandbox's content decides whether a file meets a folder of the same name on the host.
---@param failure sbx.Error
---@return boolean
local function of_content_or_clash(failure)
  return errors.of_content(failure) or failure.code == "is_folder" or failure.code == "not_folder"
end

---Copies a file or folder to the host, less devices, pipes and links that point out of it.
---@param path string
---@param host_path string
---@param selection? sbx.Selection
---@return sbx.Transferred?, string? message, string? code
function Sandbox:download(path, host_path, selection)
  validate.value(path, validate.name, "box:download: the path in the sandbox")
  validate.value(host_path, validate.name, "box:download: the path on the host")
  selection = transfer.selection(selection, "box:download")
  return errors.returning(of_content_or_clash, function()
    local reader <close> = must(self.handle:read_tree(path, selection))
    local writer <close> = must(core.write_folder(host_path))
    return (transfer.copy(reader, writer, transfer.stays_inside))
  end)
end

---Copies a folder into memory, less devices and pipes.
---@param path string
---@param selection? sbx.Selection
---@return sbx.Tree?, string? message, string? code
function Sandbox:export(path, selection)
  validate.value(path, validate.name, "box:export: the path")
  selection = transfer.selection(selection, "box:export")
  return errors.returning(errors.of_content, function()
    local reader <close> = must(self.handle:read_tree(path, selection))
    return trees.collect(reader, path, "model", true)
  end)
end

---Stops every process, and returns once they stand still. Files and new commands still work.
function Sandbox:pause()
  must(self.handle:pause())
end

function Sandbox:resume()
  must(self.handle:resume())
end

---Kills every process, even when the pids limit is used up.
function Sandbox:kill_all()
  must(self.handle:kill_all())
end

---Removes the sandbox, and returns once the engine confirms it. Closing twice is harmless.
function Sandbox:close()
  if self.watcher.monitor then
    self.watcher.monitor:read(self.handle)
  end
  self.running = {}
  local closed, message, code, blame = self.handle:close()
  if not closed and self.watcher.on_leftover then
    self.watcher.on_leftover(message)
  else
    must(closed, message, code, blame)
  end
end

Sandbox.__close = Sandbox.close

return sandbox
