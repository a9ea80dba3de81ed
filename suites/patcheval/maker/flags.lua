-- The command line of make-task.lua.
local sbx = require "sbx"

local flags = {}

flags.HELP = [[
Usage: sbx-lua patcheval/make-task --repository REPO --commit REV --issue FILE --out DIR

Makes a patcheval task of a bug-fix commit, proves it, and adds it to the dataset in DIR.

  --repository REPO       a git repository's path or URL
  --commit REV            the fix, with its tests; the task starts at its first parent
  --issue FILE            the issue's title on the first line, and then its text
  --out DIR               a dataset, or a folder that is new or empty
  --id ID                 by default the repository's name and the commit's
  --name OWNER/NAME       the repository in reports; by default the last two parts of REPO
  --from IMAGE            the recipe's base image; by default uv's own, with Python 3.14
  --base-image FROM=TO    use another image in its place for the proof (repeatable)
  --sync COMMAND          fills /opt/venv; by default uv sync --frozen --no-install-project
  --bootstrap COMMAND     runs after that, also with the network
  --setup COMMAND         runs in the repository of each sandbox, without the network
  --fail-to-pass COMMAND  by default python -m pytest on the test modules that the commit changes
  --regression COMMAND    by default python -m pytest
  --env KEY=VALUE         for each sandbox; src/ is on PYTHONPATH unless this sets it (repeatable)
  --protect GLOB          more paths that count as tests (repeatable)
  --ignore GLOB           paths that are no part of a submission (repeatable)
  --timeout SECONDS       for each test command, from 10 to 1800; 300 by default

A COMMAND is words separated by spaces, or a JSON array of them. No shell reads it.]]

---@param text string
---@param flag string
---@return string[]
local function command(text, flag)
  if text:find("^%s*%[") then
    local argv, problem = sbx.json.decode(text)
    return argv or sbx.usage_error("%s: %s", flag, problem)
  elseif text:find("['\"|&;]") then
    sbx.usage_error('%s: no shell reads this; write a JSON array such as ["sh", "-c", "…"]', flag)
  end
  local words = {}
  for word in text:gmatch("%S+") do
    table.insert(words, word)
  end
  return words
end

---@param text string
---@param flag string
---@return string
local function id(text, flag)
  return text:match("^%w[%w._-]*$")
    or sbx.usage_error("%s: use letters, digits, '.', '_' and '-', not '%s'", flag, text)
end

---@param text string
---@param flag string
---@return number
local function seconds(text, flag)
  return tonumber(text) or sbx.usage_error("%s: '%s' is not a number of seconds", flag, text)
end

local READERS = {
  repository = tostring,
  commit = tostring,
  issue = tostring,
  out = tostring,
  id = id,
  name = tostring,
  from = tostring,
  base_image = tostring,
  sync = command,
  bootstrap = command,
  setup = command,
  fail_to_pass = command,
  regression = command,
  env = tostring,
  protect = tostring,
  ignore = tostring,
  timeout = seconds,
}

---@param arguments string[]
---@return table? given values by flag, with `_` for `-`; nil if help is wanted
function flags.parse(arguments)
  ---@type table<string, any>
  local given = { base_image = {}, base_images = {}, env = {}, protect = {}, ignore = {} }
  local repeatable = { base_image = true, env = true, protect = true, ignore = true }
  local rest = table.move(arguments, 1, #arguments, 1, {})
  while rest[1] do
    local flag, equals, value = table.remove(rest, 1):match("^([^=]*)(=?)(.*)")
    local key = (flag:match("^%-%-([%l-]+)$") or ""):gsub("-", "_")
    if flag == "--help" or flag == "-h" then
      return nil
    elseif not READERS[key] then
      sbx.usage_error("there is no flag '%s' (--help lists them)", flag)
    end
    value = equals == "" and table.remove(rest, 1) or value
    if value == "" then
      sbx.usage_error("%s needs a value", flag)
    elseif repeatable[key] then
      table.insert(given[key], value)
    else
      given[key] = READERS[key](value, flag)
    end
  end

  for _, key in ipairs { "repository", "commit", "issue", "out" } do
    if not given[key] then
      sbx.usage_error("--%s is needed (--help says more)", key)
    end
  end
  for _, mapping in ipairs(given.base_image) do
    local from, to = mapping:match("^([^=]+)=(.+)$")
    given.base_images[from or sbx.usage_error("--base-image takes FROM=TO, not '%s'", mapping)] = to
  end
  return given
end

return flags
