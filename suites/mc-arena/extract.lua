-- Finds the script in a model's reply.
local sbx = require "sbx"

local extract = {}

---Why a reply gave no build.
---@class arena.Fault
---@field status string
---@field feedback string

local PYTHON = { python = true, python3 = true, py = true }

---How much this looks like a whole answer, and not a snippet or sample output; 0 if not Python.
---@param code string
---@param language string
---@return integer
local function promise_of(code, language)
  local lines = "\n" .. code
  local header = lines:find "\n# /// script"
  local imports = lines:find "\nimport %a" or lines:find "\nfrom [%w_.]+ import "
  local prints = lines:find "print%(" or lines:find "stdout"
  local is_python = PYTHON[language] or header or imports or lines:find "\nprint%("
  if not is_python or not code:find "%S" then
    return 0
  end
  return 1
    + (prints and 8 or 0)
    + (header and 4 or 0)
    + (imports and 2 or 0)
    + (PYTHON[language] and 1 or 0)
end

---Of equally promising fences the last is taken, since a correction follows its draft.
---@param reply string
---@return string? source
---@return arena.Fault?
function extract.script(reply)
  local blocks, best, most = sbx.reply.blocks(reply), nil, 1
  if not blocks[1] then
    local code = sbx.reply.without_thoughts(reply)
    blocks[1] = { code = code, language = "", info = "", above = "", closed = true }
  end
  for _, block in ipairs(blocks) do
    local promise = promise_of(block.code, block.language)
    if promise >= most then
      best, most = block.code, promise
    end
  end
  if best then
    return best
  end
  local feedback = "Your reply has no Python script. Put one in a ```python code block."
  return nil, { status = "no_script", feedback = feedback }
end

return extract
