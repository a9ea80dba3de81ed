-- The project's own scripts that a test command runs.
local scripts = {}

local SHELLS = { sh = true, bash = true, dash = true, source = true, ["."] = true }

-- Prints the text files among its arguments, after taking out what a shell would stumble over.
local CLEAN = [[
export LC_ALL=C
for file; do
  if [ -f "$file" ] && grep -Iq . "$file"; then
    sed -i --follow-symlinks -e '1s/^\xEF\xBB\xBF//' -e 's/\r$//' "$file"
    cat "$file"
  fi
done]]

---The words that stand where a script would, in the command or in a shell's line within it.
---@param command string[]
---@return string[] paths from the repository's root, which need not exist
function scripts.named_by(command)
  local paths = {}
  for statement in table.concat(command, " "):gmatch "[^;&|()\n]+" do
    local is_program, follows_shell = true, false
    for word in statement:gmatch "[^%s'\"]+" do
      if SHELLS[word:match "[^/]*$"] and is_program then
        follows_shell = true
      elseif is_program and not (word:find "^%-" or word:find "=" or word == "env") then
        is_program = false
        if follows_shell or word:find "^[^/].*/" then
          table.insert(paths, (word:gsub("^%./", "")))
        end
      end
    end
  end
  return paths
end

---Rids the command's scripts of CRLF and a BOM.
---@param box sbx.Sandbox
---@param command string[]
---@return string text of them all
function scripts.clean(box, command)
  local paths = scripts.named_by(command)
  if #paths == 0 then
    return ""
  end
  return box:exec({ "sh", "-c", CLEAN, "clean", table.unpack(paths) }).stdout
end

return scripts
