-- The files that a task wants kept after the agent's turn, and that a separate verifier is given.
local sbx = require "sbx"

local artifacts = {}

local MANIFEST = "manifest.json"
local USUAL =
  { source = "/logs/artifacts", destination = "logs/artifacts", exclude = {}, service = "main" }

---As for tar, a pattern may match from any folder down.
---@param artifact harbor.Artifact
---@return sbx.Selection
local function selection_of(artifact)
  local globs = {}
  for _, pattern in ipairs(artifact.exclude) do
    pattern = pattern:gsub("^%./", ""):gsub("/+$", "")
    if pattern ~= "" then
      table.move({ pattern, "*/" .. pattern }, 1, 2, #globs + 1, globs)
    end
  end
  return { exclude = globs }
end

---@param container harbor.Container
---@param step harbor.Step
local function run_hooks(container, step)
  for _, hook in ipairs(step.hooks) do
    local member = container:member(hook.service)
    member:run(
      hook.command,
      { timeout = hook.timeout, user = hook.user },
      member == container and "bash" or "sh"
    )
  end
end

---Runs the hooks first. What cannot be taken is noted in the manifest. Of two that overlap, the
---first stays.
---@param container harbor.Container
---@param step harbor.Step
---@return sbx.Tree
---@return boolean has_any
function artifacts.collect(container, step)
  run_hooks(container, step)
  local tree, manifest = sbx.tree(), {}
  for position, artifact in ipairs { USUAL, table.unpack(step.artifacts) } do
    local member = container:member(artifact.service)
    local source = member:absolute(artifact.source)
    local taken, problem, code = member:take(source, artifact.destination, selection_of(artifact))
    tree = taken and taken:overlay(tree) or tree
    manifest[position] = {
      source = source,
      destination = artifact.destination,
      service = artifact.service,
      status = taken and "ok" or "failed",
      problem = problem,
      code = code,
    }
  end
  local has_any = step.artifacts[1] ~= nil or tree:paths()[1] ~= nil
  return tree:write(MANIFEST, sbx.json.encode(manifest, { pretty = true })), has_any
end

---@param tree sbx.Tree as `collect` made it
---@return table[]
local function manifest_of(tree)
  return sbx.json.decode(tree:read(MANIFEST) or "[]")
end

---Harbor would have handed these to a separate verifier.
---@param tree sbx.Tree as `collect` made it
---@return string? flag if one was there, and could not be taken
function artifacts.loss(tree)
  for _, item in ipairs(manifest_of(tree)) do
    if item.code and item.code ~= "not_found" then
      return ("The verifier did not get %s: %s"):format(item.source, item.problem)
    end
  end
end

---Puts each back where it came from, in place of what was there.
---@param container harbor.Container
---@param tree sbx.Tree as `collect` made it
---@return string? problem
function artifacts.restore(container, tree)
  for _, item in ipairs(manifest_of(tree)) do
    local folder, name = item.source:match "^(.*/)([^/]+)$"
    local branch, size = sbx.tree(), #item.destination
    for path, entry in pairs(item.status == "ok" and tree.entries or {}) do
      if (path .. "/"):sub(1, size + 1) == item.destination .. "/" then
        branch.entries[name .. path:sub(size + 1)] = entry
      end
    end
    if next(branch.entries) then
      container:as_root(
        'if [ -d "$1" ]; then find "$1/" -mindepth 1 -delete; else rm -f "$1"; fi',
        item.source
      )
      local done, problem = container:put(branch, folder)
      if not done then
        return problem
      end
    end
  end
  container:as_root "chmod 777 /logs/artifacts"
end

return artifacts
