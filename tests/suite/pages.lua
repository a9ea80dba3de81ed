-- The fenced blocks of Markdown pages, and the commands in those of the shell.
local sbx = require "sbx"

local pages = {}

function pages.paths()
  local paths = { "README.md" }
  for _, name in ipairs(assert(sbx.fs.tree "docs"):paths()) do
    paths[#paths + 1] = name:find "%.md$" and "docs/" .. name or nil
  end
  return paths
end

-- Each has its line, language and code, and the `advice` of a comment above it.
function pages.blocks(markdown)
  local blocks, number, open, advice = {}, 0, nil, nil
  for line in (sbx.text.clean(markdown) .. "\n"):gmatch "(.-)\n" do
    number = number + 1
    local fence, language = line:match "^%s*([`~][`~][`~]+)%s*([%w+-]*)"
    if open and fence == open.fence and language == "" then
      table.insert(blocks, open)
      open = nil
    elseif open then
      open.code = open.code .. line .. "\n"
    elseif fence then
      open = { line = number, fence = fence, language = language:lower(), code = "" }
      open.advice, advice = advice, nil
    elseif line:find "%S" then
      assert(not advice, ("line %d parts a comment from its example"):format(number))
      advice = line:match "^%s*<!%-%- example: (.*) %-%->$"
    end
  end
  assert(not open, "a block is never closed")
  return blocks
end

-- The words of one line of the shell, up to a comment or an operator.
local function words_of(line)
  local words = {}
  local function hide_spaces(quoted)
    return (quoted:sub(2, -2):gsub("[ #|;&<>]", "\0"))
  end
  local plain = line:gsub("%b''", hide_spaces):gsub('%b""', hide_spaces)
  for word in plain:match("^[^#|;&<>]*"):gmatch "%S+" do
    table.insert(words, (word:gsub("\0", " ")))
  end
  return words
end

-- The arguments of each line that runs sbx-lua.
function pages.commands(code)
  local commands = {}
  for line in code:gsub("\\\n", " "):gmatch "[^\n]+" do
    line = line:gsub("^%s*", ""):gsub("^[%u_]+=%S* ", "")
    local arguments = line:match "^[%w./]*sbx%-lua (.*)" or line:match "^%./dev run (.*)"
    commands[#commands + 1] = arguments and words_of(arguments)
  end
  return commands
end

return pages
