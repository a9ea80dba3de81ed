-- Files that are written as another user than the sandbox's own. The guest writes only as that one,
-- so these go through the image's shell.
local content = require "sbx.host.content"
local text = require "sbx.util.text"
local trees = require "sbx.host.tree"

local user_files = {}

local PARENT = 'mkdir -p -- "$(dirname -- "$1")" && '
local SCRIPTS = {
  file = PARENT .. 'cat > "$1" && { [ -z "$2" ] || chmod "$2" -- "$1"; }',
  folder = 'mkdir -p -- "$1"',
  link = PARENT .. 'ln -sfn -- "$2" "$1"',
}

---@param box sbx.Sandbox whose commands run as that user
---@param path string
---@param entry sbx.TreeEntry|{ kind: string, data: string }
---@return true?, string? message, string? code
function user_files.write(box, path, entry)
  local detail = entry.target or entry.mode and ("%o"):format(entry.mode & 511) or ""
  local result = box:exec(
    { "sh", "-c", SCRIPTS[entry.kind], "sh", path, detail },
    { stdin = content.whole(entry) }
  )
  if not result.ok then
    return nil, ("cannot write %s: %s"):format(path, text.line(result.stderr, 300)), "denied"
  end
  return true
end

---@param box sbx.Sandbox
---@param source string|sbx.Tree
---@param path string
---@param selection? sbx.Selection
---@return sbx.Transferred?, string? message, string? code
function user_files.upload(box, source, path, selection)
  local folder, name = path:match "^(.-/?)([^/]*)/*$"
  local tree, message, code = trees.new(), nil, nil ---@type sbx.Tree?, string?, string?
  if trees.is(source) then
    trees.graft(tree --[[@as sbx.Tree]], name, source --[[@as sbx.Tree]])
  else
    tree, message, code = trees.add_from_host(trees.new(), name, source --[[@as string]], selection)
  end
  if not tree then
    return nil, message, code
  end
  local done = { files = 0, bytes = 0, skipped = {} }
  for _, inner in ipairs(text.sorted_keys(tree.entries)) do
    local entry = tree.entries[inner]
    local written, problem, cause = user_files.write(box, folder .. inner, entry)
    if not written then
      return nil, problem, cause
    elseif entry.kind == "file" then
      done.files, done.bytes = done.files + 1, done.bytes + tree:size(inner)
    end
  end
  return done
end

return user_files
