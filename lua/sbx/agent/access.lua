-- What an agent with its own login may reach of the user's machine.
local commands = require "sbx.sandbox.command"
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local json = require "sbx.util.json"
local sandbox = require "sbx.sandbox"
local validate = require "sbx.util.validate"

local access = {}

local PROBE = "/.sbx/mounted"
local SURVEY = "id -u && stat -c %u:%g " .. PROBE .. ' && echo "$HOME" && pwd'

-- Run as root, with the old user, the new owner, the home, the working folder and folders to make.
local HAND_OVER = [[
old=$1 new=$2 home=$3 cwd=$4 && shift 4 && mkdir -p "$home" "$cwd" "$@" &&
if [ "$old" != 0 ]; then find / -xdev -user "$old" -exec chown -h "$new" {} +; fi &&
chown -hR "$new" "$home" && if [ "$cwd" != / ]; then chown -hR "$new" "$cwd"; fi]]

---@param name string of a folder in the user's home
---@return string?
local function in_home(name)
  return (fs.real_path((os.getenv("HOME") or "") .. "/" .. name))
end

---@param given string
---@return string name relative to the home
local function check_home_folder(given)
  local home = (os.getenv("HOME") or "") .. "/"
  local name = given:sub(1, #home) == home and given:sub(#home + 1) or given:gsub("^~/", "")
  name = name:gsub("/+$", "")
  if name:find("^/") or ("/" .. name .. "/"):find("/%.?%.?/") then
    errors.usage("the agent can have a folder inside your home, such as .tool, and not '%s'", given)
  elseif fs.kind(in_home(name) or "/dev/null") ~= "folder" then
    errors.usage("the agent is to have ~/%s, and there is no such folder", name)
  end
  return name
end

---@param name string
---@return string
local function check_variable(name)
  if not os.getenv(name) then
    -- Whatever follows an equals sign may be a secret.
    errors.usage("the agent is to have the variable %s, which is not set", name:match("^[^=]*"))
  end
  return name
end

---@param first? string[]
---@param second string[]
---@param checked fun(name: string): string
---@return string[]?
local function union(first, second, checked)
  local names, seen = {}, {}
  for _, list in ipairs { first or {}, second } do
    for _, given in ipairs(list) do
      local name = checked(given)
      names[#names + 1], seen[name] = not seen[name] and name or nil, true
    end
  end
  return names[1] and names
end

---What the agent declares, and what the flags add.
---@param declared sbx.Access
---@param given sbx.Access by the flags
---@return sbx.Access
function access.resolve(declared, given)
  local workspace = given.workspace or declared.workspace
  if workspace and not workspace:find("^/") then
    workspace = assert(fs.real_path ".") .. "/" .. workspace
  end
  return {
    env = union(declared.env, given.env, check_variable),
    home = union(declared.home, given.home, check_home_folder),
    workspace = workspace,
    network = given.network or declared.network or nil,
  }
end

---@param granted? sbx.Access
---@return table<string, string>
function access.forwarded(granted)
  local values = {}
  for _, name in ipairs(granted and granted.env or {}) do
    values[name] = os.getenv(name)
  end
  return values
end

---Runs a command in a sandbox like the workspace, which has a folder of the host at PROBE.
---@param options sbx.SandboxOptions
---@param folder string
---@param command string
---@return string stdout
local function run_beside(options, folder, command)
  local box <close> = sandbox.open {
    image = options.image,
    user = options.user,
    cwd = options.cwd,
    env = options.env,
    limits = options.limits,
    mounts = { { source = folder, target = PROBE, writable = true } },
  }
  local result = box:exec(command)
  if not result.ok then
    local message = "cannot give the agent %s: %s\n%s"
    errors.must(
      nil,
      message:format(folder, commands.describe_ending(result), result.stderr),
      "mount"
    )
  end
  return result.stdout
end

---A sandbox has no capabilities, so it must run as whoever owns the mounts, as it sees them. That
---user then needs the files that the image's own user had.
---@param options sbx.SandboxOptions
---@param folder string one of the mounts
---@param names string[] of the folders in the home
---@param images sbx.RunImages
---@return string home
---@return string cwd
local function become_owner(options, folder, names, images)
  local survey = run_beside(options, folder, SURVEY)
  local user, owner, home, cwd = survey:match("^(%d+)\n(%d+:%d+)\n([^\n]+)\n([^\n]+)")
  local argv = { "sh", "-c", HAND_OVER, "sh", user, owner, home, cwd }
  for _, name in ipairs(names) do
    argv[#argv + 1] = home .. "/" .. name
  end
  local hand_over = ("USER 0\nRUN %s\nENV HOME=%s"):format(json.encode(argv), json.encode(home))
  options.image = images:extend(options.image --[[@as sbx.Image]], hand_over, "the user " .. owner)
  options.user = owner
  return home, cwd
end

---Adds every public host to an allow-list, since an agent with its own login must reach a provider
---that we do not know.
---@param network { allow: string[] }
---@return { allow: string[] }
function access.widen(network)
  local allow = { "*" }
  for _, pattern in ipairs(network.allow) do
    if pattern ~= "*" then
      table.insert(allow, pattern)
    end
  end
  return { allow = allow }
end

---Changes the options of an agent's workspace to give it what was granted.
---@param options sbx.SandboxOptions with its image made
---@param granted sbx.Access
---@param trial_name string
---@param images sbx.RunImages
---@return string? kept the host's folder that it works in
function access.open_up(options, granted, trial_name, images)
  local names, mounts = granted.home or {}, validate.list(validate.table)(options.mounts or {})
  options.mounts = mounts
  -- An allow-list stays, and is widened only for the agent's turns.
  if granted.network and not options.network then
    options.network = next(options.services or {}) and { allow = {} } or true
  end
  if (granted.workspace or names[1]) and options.capabilities == "container" then
    errors.usage(
      "this suite gives root its capabilities, so the agent cannot have folders of this machine; "
        .. "hand it a login with --agent-env"
    )
  end
  local kept = granted.workspace
    and ("%s/%s-%s"):format(granted.workspace, trial_name, core.uuid():sub(1, 8))
  if kept then
    fs.make_folder(kept)
  elseif #names == 0 then
    return
  end

  local home, cwd = become_owner(options, kept or assert(in_home(names[1])), names, images)
  for _, name in ipairs(names) do
    table.insert(mounts, { source = in_home(name), target = home .. "/" .. name, writable = true })
  end
  if kept then
    run_beside(options, kept, "cp -a . " .. PROBE)
    table.insert(mounts, { source = kept, target = cwd, writable = true })
  end
  return kept
end

return access
