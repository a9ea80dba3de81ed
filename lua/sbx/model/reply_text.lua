-- Reads what a model wrote: its answer without its thoughts, and the fenced blocks in that.
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"

local reply_text = {}

---@class sbx.Block
---@field code string each line ends in a newline
---@field language string in lower case, or ""
---@field info string all that follows the opening fence
---@field above string the last text between the block before and this one, or ""
---@field closed boolean

---A block that is being read.
---@class sbx.Fence
---@field marker string
---@field indent integer
---@field info string
---@field above string
---@field lines string[]
---@field closed? boolean

---Models also put a marker at the end of a line of prose or code.
---@param line string
---@return string? before, string marker, string info
local function split_at_marker(line)
  local before, marker, info = line:match "^(%s*)(```+)([^`]*)$"
  if not before then
    before, marker, info = line:match "^(%s*)(~~~+)([^~^]*)$"
  end
  if not before and line:find("```", 1, true) then
    before, marker, info = line:match "^(.*[^`])(```+)([%w+]*)%s*$"
  end
  return before, marker, info and (info:match "%S.*" or "")
end

---What a line does to the open fence. A marker in a comment or a docstring belongs to the code.
---@param open sbx.Fence
---@param line string
---@param is_last fun(marker: string): boolean whether none follows this line
---@return "closes"|"reopens"|nil
local function effect_on(open, line, is_last)
  local before, marker, info = split_at_marker(line)
  if not before or not marker:find(open.marker, 1, true) then
    return nil
  elseif before:find "%S" then
    return info == "" and not before:find "^%s*[#/*]" and "closes" or nil
  elseif #before >= open.indent + 4 and not is_last(open.marker) then
    return nil
  end
  return info == "" and "closes" or "reopens"
end

---A fence that is never closed runs to the next one that names a language, or to the end.
---@param source string
---@param open? sbx.Fence the one in which it begins
---@return sbx.Fence[]
---@return sbx.Fence? open the one in which it ends
local function read_fences(source, open)
  local fences, above, position = {}, "", 1
  local function is_last(marker)
    return not source:find(marker, position, true)
  end
  for line, after in source:gsub("[^\n]$", "%0\n"):gmatch "([^\n]*)\n()" do
    position = after
    local effect = open and effect_on(open, line, is_last)
    local before, marker, info = split_at_marker(line)
    if open and effect ~= "reopens" then
      local code = effect and before or line
      if not effect or code:find "%S" then
        table.insert(open.lines, code:sub(math.min(open.indent, #code:match "^%s*") + 1) .. "\n")
      end
      if effect then
        open.closed, open = true, nil
      end
    elseif before and not before:find("```", 1, true) then
      above = before:find "%S" and before or above
      open =
        { marker = marker, indent = #before:match "^%s*", info = info, above = above, lines = {} }
      table.insert(fences, open)
      above = ""
    elseif line:find "%S" then
      above = line
    end
  end
  return fences, open
end

---@param source string
---@param start integer
---@param after integer
---@return boolean
local function is_in_quotes(source, start, after)
  local quote = source:sub(math.max(start - 2, 1), start - 1):match "%f[`'\"][`'\"]$"
  return quote == source:sub(after, after)
end

---A thought that is never closed runs to the end. One that was never opened began in the chat
---template, and so before the reply. A tag in code or in quotes is only text.
---@param reply string
---@return string
function reply_text.without_thoughts(reply)
  reply = text.clean(validate.value(reply, validate.string, "the reply"))
  local kept, from, is_thinking, open = {}, 1, false, nil
  for start, slash, after in reply:gmatch "()<(/?)think>()" do
    if is_thinking then
      is_thinking = slash == ""
    else
      local piece = reply:sub(from, start - 1)
      open = select(2, read_fences(piece, open))
      -- The template's thought may leave a draft's fence open.
      local ends_draft = from == 1 and slash == "/" and piece:sub(-1) == "\n"
      if
        open and not ends_draft or is_in_quotes(reply, start --[[@as integer]], after)
      then
        table.insert(kept, reply:sub(from, after - 1))
      elseif slash == "" then
        table.insert(kept, piece)
        is_thinking = true
      else
        kept, open = {}, nil
      end
    end
    from = after
  end
  return table.concat(kept) .. (is_thinking and "" or reply:sub(from))
end

---The fenced blocks outside its thoughts.
---@param reply string
---@return sbx.Block[]
function reply_text.blocks(reply)
  local blocks = {}
  for position, fence in ipairs((read_fences(reply_text.without_thoughts(reply)))) do
    blocks[position] = {
      code = table.concat(fence.lines),
      language = fence.info:match("^[%w+#-]*"):lower(),
      info = fence.info,
      above = fence.above,
      closed = fence.closed == true,
    }
  end
  return blocks
end

return reply_text
