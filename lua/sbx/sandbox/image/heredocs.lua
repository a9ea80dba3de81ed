-- Here-documents for builders that have none, with the meaning that BuildKit gives them.
local trees = require "sbx.host.tree"
local words = require "sbx.sandbox.image.words"

local heredocs = {}

local DEFAULT_SHELL = { "/bin/sh", "-c" }

-- Takes the script, and then the shell that is to start it.
local RUN_AS_FILE = 'file=$(mktemp) && printf %s "$0" > "$file" && chmod 755 "$file" || exit; '
  .. '"$@" "$file"; status=$?; rm -f "$file"; exit $status'

---@param list string[]
---@param ... string
---@return string[]
local function followed_by(list, ...)
  return table.move({ ... }, 1, select("#", ...), #list + 1, { table.unpack(list) })
end

---What a RUN that is no JSON array comes to.
---@param file sbx.Dockerfile
---@param run sbx.Instruction
---@return string[] argv
function heredocs.command(file, run)
  local shell, first, script = run.scope.shell or DEFAULT_SHELL, run.heredocs[1], run.rest
  for _, heredoc in ipairs(run.heredocs) do
    script = ("%s\n%s%s"):format(script, heredoc.body, heredoc.name)
  end
  if not utf8.len(script) then
    file:refuse(run, "this builder needs the command to be UTF-8 text")
  elseif not first or first.word ~= run.rest then
    return followed_by(shell, script)
  elseif first.body:find "^#!" then
    return followed_by({ "/bin/sh", "-c", RUN_AS_FILE, first.content }, table.unpack(shell))
  end
  return followed_by(shell, first.content)
end

---The files that a COPY or an ADD takes from its here-documents.
---@param file sbx.Dockerfile
---@param copy sbx.Instruction
---@return sbx.Tree
function heredocs.files(file, copy)
  local files = trees.new()
  if #copy.words ~= #copy.heredocs + 1 or copy.words[#copy.words].text:find "^<<" then
    file:refuse(copy, "without BuildKit, %s takes either here-documents or files", copy.keyword)
  end
  for _, heredoc in ipairs(copy.heredocs) do
    local content, problem = heredoc.content, nil ---@type string?, string?
    if not heredoc.is_quoted then
      content, problem = words.expand_document(heredoc.content, copy.scope.values)
    end
    local name = heredoc.name:match "[^/]*$"
    files:write(name, content or file:refuse(copy, "in %s, %s", heredoc.word, problem))
  end
  return files
end

return heredocs
