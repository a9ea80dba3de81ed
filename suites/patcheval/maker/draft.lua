-- Splits a commit into hidden tests and a reference fix, and fills in what the flags leave open.
local globs = require "patcheval.globs"
local history = require "patcheval.maker.history"
local patches = require "patcheval.patch"
local sbx = require "sbx"
local workspace = require "patcheval.workspace"
local writer = require "patcheval.writer"

local draft = {}

local UV_IMAGE = "ghcr.io/astral-sh/uv:0.12.1-python3.14-trixie-slim"

---@param path string
---@return string title
---@return string body
local function read_issue(path)
  local text, problem = sbx.fs.read(path, { max_bytes = "1m" })
  text = text or sbx.usage_error("--issue: %s", problem)
  if not utf8.len(text) then
    sbx.usage_error("--issue: %s is not UTF-8; save it in that encoding", path)
  end
  local title, body = writer.split_issue(text)
  if not (title and body) then
    sbx.usage_error("--issue: %s needs a title on its first line, and the text below that", path)
  end
  return assert(title), assert(body)
end

---@param _ string
---@param entry sbx.TreeEntry
---@return boolean
local function is_file(_, entry)
  return entry.kind == "file"
end

---@param repository string
---@return string
local function name_of(repository)
  local place = (sbx.fs.real_path(repository) or repository):gsub("/*%.git/*$", "")
  return place:match("([^/:@]+/[^/]+)/*$") or place
end

---@param given table
---@param source sbx.Tree
---@return patcheval.Recipe
local function recipe_for(given, source)
  if not given.sync and not source:read("uv.lock") then
    sbx.usage_error(
      "the project has no uv.lock, so say how to install what its tests need; for example "
        .. "--sync 'uv venv /opt/venv' --bootstrap 'uv pip install -p /opt/venv pytest==8.4.2'"
    )
  end
  local has_src = false
  for _, path in ipairs(source:paths()) do
    has_src = has_src or path:find("^src/.*%.py$") ~= nil
  end
  local environment = { table.unpack(given.env) }
  local function set_default(key, value)
    if not ("\n" .. table.concat(given.env, "\n")):find("\n" .. key .. "=") then
      table.insert(environment, key .. "=" .. value)
    end
  end
  set_default("UV_OFFLINE", "1")
  if has_src then
    set_default("PYTHONPATH", workspace.ROOT .. "/src")
  end
  return {
    schema_version = 1,
    base_image = given.from or UV_IMAGE,
    sync_command = given.sync or { "uv", "sync", "--frozen", "--no-install-project" },
    bootstrap_command = given.bootstrap,
    environment = environment,
  }
end

---@param tests string[] the changed paths
---@param fixed sbx.Tree
---@return string[]
local function pytest_on(tests, fixed)
  local modules = {}
  for _, path in ipairs(tests) do
    modules[#modules + 1] = fixed:read(path) and globs.cover(globs.TEST_MODULES, path) and path
      or nil
  end
  if #modules == 0 then
    sbx.usage_error "the commit changes no test module that pytest would find; give --fail-to-pass"
  end
  return { "python", "-m", "pytest", table.unpack(modules) }
end

---@param given table the flags
---@return patcheval.Draft
function draft.from_commit(given)
  local title, body = read_issue(given.issue)
  local commit, before, after = history.around(given.repository, given.commit)
  local source, fixed = before:filter(is_file), after:filter(is_file)
  for _, path in ipairs(patches.changed_paths(before, source)) do
    sbx.log("Leaving out %s: the format allows no links.", path)
  end

  local name = given.name or name_of(given.repository)
  local record = {
    id = given.id or ("%s-%s"):format(name:match("[^/]*$"):gsub("[^%w._-]", "-"), commit:sub(1, 8)),
    repository = name,
    issue_title = title,
    issue_body = body,
    setup_command = given.setup,
    regression_command = given.regression or { "python", "-m", "pytest" },
    protected_globs = { "uv.lock", table.unpack(given.protect) },
    ignored_globs = given.ignore[1] and given.ignore,
    timeout_s = given.timeout,
  }

  -- What an agent may not change goes with the hidden tests.
  local protected, ignored, tests, fix = globs.protected(record), globs.ignored(record), {}, {}
  for _, path in ipairs(patches.changed_paths(source, fixed)) do
    if not globs.cover(ignored, path) then
      table.insert(globs.cover(protected, path) and tests or fix, path)
    end
  end
  if #tests == 0 then
    sbx.usage_error(
      "'%s' changes no tests; name any in unusual places with --protect",
      given.commit
    )
  elseif #fix == 0 then
    sbx.usage_error(
      "'%s' changes only tests and settings, so there is nothing to fix",
      given.commit
    )
  end
  record.fail_to_pass_command = given.fail_to_pass or pytest_on(tests, fixed)
  record.runtime_recipe = recipe_for(given, source)
  return {
    record = record,
    source = source,
    hidden = assert(patches.between(source, fixed, tests)),
    reference = assert(patches.between(source, fixed, fix)),
  }
end

return draft
