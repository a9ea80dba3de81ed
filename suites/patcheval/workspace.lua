-- A task's repository inside a sandbox, the agent's or a grader's.
local globs = require "patcheval.globs"
local sbx = require "sbx"
local submission = require "patcheval.submission"

local workspace = {}

workspace.ROOT = "/workspace/repo"

local SETUP_GRACE = 30

local COMMIT = [[
git init --quiet --initial-branch=main
git config user.name Developer
git config user.email developer@example.com
git add --all
git commit --quiet --allow-empty --message "Import the project"]]

-- A login shell resets PATH, and then reads the first of these files that there is.
local KEEP_PATH = [[
for file in ~/.bash_profile ~/.bash_login ~/.profile; do
  if [ -f "$file" ] || [ "$file" = ~/.profile ]; then
    printf '\nexport PATH="%s:$PATH"\n' "$PATH" >> "$file"
  fi
done]]

-- A repository's own attributes outrank any .gitattributes, which could have git convert the bytes.
local APPLY = [[
export GIT_DIR="$(mktemp -d)"
git init --quiet --bare
echo '* -text -eol -ident -filter -working-tree-encoding' > "$GIT_DIR/info/attributes"
git --work-tree=. apply --whitespace=nowarn "$@"]]

---@param task patcheval.Task
---@return { cwd: string, env: table<string, string> } options for its sandboxes
function workspace.options(task)
  local env = {}
  for _, setting in ipairs(task.runtime_recipe.environment or {}) do
    local name, value = setting:match("^(.-)=(.*)")
    env[name] = value
  end
  env.PATH, env.HOME = env.PATH and "/opt/venv/bin:" .. env.PATH, nil
  return { cwd = workspace.ROOT, env = env }
end

---@param task patcheval.Task
---@return sbx.Tree
function workspace.source(task)
  return assert(sbx.archive.unpack(task.archive, { exclude = { ".git", ".git/*" } }))
end

---@param box sbx.Sandbox
---@param patch string
---@param spared? string[] paths to leave as they are
---@return sbx.Result
function workspace.apply(box, patch, spared)
  local argv = { "sh", "-ec", APPLY, "apply" }
  for _, path in ipairs(spared or {}) do
    table.insert(argv, "--exclude=" .. path:gsub("[][*?\\]", "\\%0"))
  end
  return box:exec(argv, { stdin = patch })
end

---@param box sbx.Sandbox
---@param task patcheval.Task
---@return sbx.Result? result nil if the task has no set-up
function workspace.set_up(box, task)
  return task.setup_command
    and box:exec(task.setup_command, { timeout = task.timeout_s + SETUP_GRACE })
end

---For steps that no model can have spoilt.
---@param what string
---@param result? sbx.Result
function workspace.must(what, result)
  if result and not result.ok then
    local output = sbx.text.clip(result.stdout .. result.stderr, 2000)
    error(("%s %s\n%s"):format(what, result.timed_out and "timed out" or "failed", output), 0)
  end
end

---Puts the source in place, and has login shells find the task's programs.
---@param box sbx.Sandbox
---@param source sbx.Tree
function workspace.fill(box, source)
  assert(box:upload(source, workspace.ROOT))
  workspace.must("writing ~/.profile", box:exec { "sh", "-ec", KEEP_PATH })
end

---Makes the sandbox ready for an agent.
---@param box sbx.Sandbox
---@param task patcheval.Task
---@return fun(): string?, string take_patch gives what `submission.make` does
function workspace.prepare(box, task)
  local selection = { exclude = globs.ignored(task), max_entries = 50000, max_bytes = "512m" }
  local source = workspace.source(task)
  workspace.fill(box, source)
  workspace.must("the task's setup_command", workspace.set_up(box, task))
  workspace.must("committing the source", box:exec { "sh", "-ec", COMMIT })
  local start = task.setup_command and assert(box:export(workspace.ROOT, selection)) or source

  return function()
    local sizes = box:sizes(workspace.ROOT, selection)
    local refusal = sizes and submission.refuse_by_size(task, source, start, sizes)
    if refusal then
      return nil, refusal
    end
    local finish, problem = box:export(workspace.ROOT, selection)
    if not finish then
      return nil, problem --[[@as string]]
    end
    return submission.make(task, source, start, finish)
  end
end

return workspace
