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

---@param run sbx.Instruction
---@return string script
---@return boolean is_program whether it is to be run as a file, by its #! line
local function script_of(run)
  local first, script = run.heredocs[1], run.rest
  if first and first.word == run.rest then
    return first.content, first.body:find "^#!" ~= nil
  end
  for _, heredoc in ipairs(run.heredocs) do
    script = ("%s\n%s%s"):format(script, heredoc.body, heredoc.name)
  end
  return script, false
end

---A RUN as one command for a POSIX shell. The builder then chooses the shell, which matters since
---Podman does not tell us a base image's SHELL.
---@param file sbx.Dockerfile
---@param run sbx.Instruction
---@return string? command nil if it needs `heredocs.argv`
function heredocs.command(file, run)
  local script, is_program = script_of(run)
  if is_program or run.scope.shell then
    return nil
  end
  local escaped = script:gsub("[\\'\"`<\r]", function(character)
    return ("\\0%03o"):format(character:byte())
  end)
  return ([[eval "$(printf %%b '%s')"]]):format((escaped:gsub("\n", file.escape .. "\n\\n")))
end

---What a RUN that is no JSON array comes to.
---@param file sbx.Dockerfile
---@param run sbx.Instruction
---@return string[]
function heredocs.argv(file, run)
  local shell, script, is_program = run.scope.shell or DEFAULT_SHELL, script_of(run)
  if not utf8.len(script) then
    file:refuse(run, "this builder needs the command to be UTF-8 text")
  elseif is_program then
    return followed_by({ "/bin/sh", "-c", RUN_AS_FILE, script }, table.unpack(shell))
  end
  return followed_by(shell, script)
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
