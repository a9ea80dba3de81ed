-- An instance's checkout inside a sandbox, the agent's or a grader's.
local patches = require "swe-bench.patch"
local sbx = require "sbx"

local workspace = {}

local MAX_PATCH = "64m"

local ACTIVATE = [[
env -0
printf '\0'
if [ -e /opt/miniconda3/bin/activate ]; then
  { source /opt/miniconda3/bin/activate && conda activate testbed; } >&2 || exit
fi
env -0]]

-- Login shells reset the PATH, and the image's start-up files may activate another environment.
local KEEP_ACTIVE = [[
mkdir -p /etc/profile.d
cat > /etc/profile.d/zz-testbed.sh
for file in ~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile; do
  [ ! -f "$file" ] || printf '\n. /etc/profile.d/zz-testbed.sh\n' >> "$file"
done]]

---@param trial sbx.Trial
---@return sbx.WorkspaceOptions
function workspace.options(trial)
  return { cwd = "/testbed", user = "root", capabilities = trial.options.capabilities }
end

---Runs a script of this folder, out of reach of the agent's variables and settings.
---@param box sbx.Sandbox
---@param name string
---@param argument string
---@param options? sbx.ExecOptions
---@return sbx.Result
local function run_script(box, name, argument, options)
  local script = assert(sbx.fs.read(sbx.fs.beside(name)))
  local path = "PATH=/usr/local/bin:/usr/bin:/bin"
  return box:exec({ "/usr/bin/env", "-i", path, "bash", "-c", script, name, argument }, options)
end

---For steps that no model can have spoilt.
---@param what string
---@param result sbx.Result
---@return string stdout
local function must(what, result)
  if not result.ok then
    local output = sbx.text.clip(result.stderr, 2000)
    error(("%s failed (%s): %s"):format(what, sbx.text.ending(result), output), 0)
  end
  return result.stdout
end

---What activating the image's environment sets. A sandbox's variables are given as it starts, so
---this takes one of its own.
---@param trial sbx.Trial
---@return table<string, string>
local function active_variables(trial)
  local box <close> = trial:sandbox(workspace.options(trial))
  local listed = must("activating the environment", box:exec { "bash", "-c", ACTIVATE })
  local before, after = listed:match "^(.-\0)\0(.*)"
  local variables = {}
  for setting in after:gmatch "[^\0]+" do
    local name, value = setting:match "^([%a_][%w_]*)=(.*)"
    local is_new = not ("\0" .. before):find("\0" .. setting .. "\0", 1, true)
    if name and (is_new or name == "PATH") and name ~= "SHLVL" and name ~= "_" then
      variables[name] = value
    end
  end
  return variables
end

---@param variables table<string, string>
---@return string
local function exports(variables)
  local lines = {}
  for name, value in pairs(variables) do
    table.insert(lines, ("export %s='%s'\n"):format(name, (value:gsub("'", [['\'']]))))
  end
  table.sort(lines)
  return table.concat(lines)
end

---Opens the agent's sandbox, which the trial closes if this fails.
---@param task swe.Task
---@param trial sbx.Trial
---@return sbx.Sandbox
function workspace.open(task, trial)
  local options, variables = workspace.options(trial), active_variables(trial)
  options.env = variables
  function options.prepare(box)
    local script = exports(variables)
    must("setting up shells", box:exec({ "sh", "-ec", KEEP_ACTIVE }, { stdin = script }))
    must("removing later commits", run_script(box, "hide-future.sh", task.base_commit))
    must("noting the files", run_script(box, "changes.sh", "begin"))
  end
  return (trial:workspace(options))
end

---@param box sbx.Sandbox
---@param patch string
---@return sbx.Result
function workspace.apply(box, patch)
  return run_script(box, "apply.sh", "", { stdin = patch })
end

---@param box sbx.Sandbox
---@param form "text"|"binary"
---@return string? patch
---@return string? problem
local function changes(box, form)
  local result = run_script(box, "changes.sh", form, {
    max_output = { stdout = MAX_PATCH, stderr = 2000 },
    on_overflow = "kill",
  })
  if result.stdout_truncated then
    return nil, "the patch is over 64 MiB"
  elseif not result.ok then
    return nil, ("git gave no patch (%s): %s"):format(sbx.text.ending(result), result.stderr)
  end
  return result.stdout
end

---@param text string
---@return boolean
local function fits_json(text)
  return utf8.len(text) ~= nil and not text:find("\0", 1, true)
end

---All that has changed since `open`. A prediction is JSON, so a file in another encoding than
---UTF-8 goes as a binary one.
---@param box sbx.Sandbox
---@return string? patch
---@return string? problem
function workspace.take_patch(box)
  local patch, problem = changes(box, "text")
  if not patch or fits_json(patch) then
    return patch, problem
  end
  local binary, binary_problem = changes(box, "binary")
  if not binary then
    return nil, binary_problem
  end
  local parts, binary_parts = patches.split(patch), patches.split(binary)
  for position, part in ipairs(parts) do
    if not fits_json(part) then
      parts[position] = binary_parts[position] or part
    end
  end
  return table.concat(parts)
end

return workspace
