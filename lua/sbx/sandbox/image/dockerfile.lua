-- A Dockerfile, read by BuildKit's rules. It is never written anew: a change replaces one span of
-- the author's text, or adds a line.
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local text = require "sbx.util.text"
local validate = require "sbx.util.validate"
local words = require "sbx.sandbox.image.words"

---@class sbx.Heredoc
---@field word string as it is written, with its <<
---@field name string
---@field body string as it is written
---@field content string without the tabs that <<- strips
---@field is_quoted boolean

---@class sbx.InstructionFlag: sbx.Word
---@field name string
---@field value string without its quotes

---@class sbx.Instruction
---@field keyword string in upper case
---@field line integer its first
---@field text string its lines, joined; the positions of its words count in this
---@field flags sbx.InstructionFlag[]
---@field words sbx.Word[] those after the flags
---@field rest string the same as one text
---@field argv? string[] if that is a JSON array
---@field heredocs sbx.Heredoc[]
---@field scope sbx.BuildScope what holds just before it, once its stage has been evaluated
---@field package pieces { at: integer, offset: integer }[] its lines, in `text` and the source
---@field package ends integer the offset of its last character, or its last here-document's

---@alias sbx.Edit { from: integer, to: integer, text: string, order: integer }

---@class sbx.Dockerfile
---@field title string
---@field source string
---@field escape string
---@field syntax? string the front end that it asks for
---@field instructions sbx.Instruction[]
---@field private edits sbx.Edit[]
---@field private edit_of table<sbx.Word, sbx.Edit>
local Dockerfile = {}
Dockerfile.__index = Dockerfile

local KEYWORDS = {}
for keyword in
  ([[ADD ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL MAINTAINER ONBUILD RUN SHELL
  STOPSIGNAL USER VOLUME WORKDIR]]):gmatch "%u+"
do
  KEYWORDS[keyword] = true
end

local TAKES_HEREDOCS = { ADD = true, COPY = true, RUN = true }

---@class sbx.SourceLines
---@field source string
---@field number integer of the line that was read last
---@field offset integer where that starts
---@field following integer where the next does

---@param lines sbx.SourceLines
---@return string?
local function next_line(lines)
  if lines.following > #lines.source then
    return nil
  end
  local line = lines.source:match("^[^\n]*", lines.following)
  lines.number, lines.offset = lines.number + 1, lines.following
  lines.following = lines.offset + #line + 1
  return line
end

---Passes over comments and blank lines, which end no instruction.
---@param lines sbx.SourceLines
---@return string?
local function next_code(lines)
  for line in next_line, lines do
    if line:find "^%s*[^%s#]" then
      return line
    end
  end
end

---@param instruction { line: integer }
---@param format string
---@return any never
function Dockerfile:refuse(instruction, format, ...)
  local problem = text.line(format:format(...), 500)
  errors.misuse("line %d of %s: %s", instruction.line, self.title, problem)
end

---@private
---@param from integer
---@param to integer
---@param replacement string
---@return sbx.Edit
function Dockerfile:edit(from, to, replacement)
  table.insert(self.edits, { from = from, to = to, text = replacement, order = #self.edits })
  return self.edits[#self.edits]
end

---@private
function Dockerfile:read_directives()
  local lines = { source = self.source, number = 0, offset = 1, following = 1 }
  for line in next_line, lines do
    local name, value = line:match "^%s*#%s*(%a+)%s*=%s*(%S.*)"
    name = name and name:lower()
    if name == "syntax" then
      self.syntax = value:match "%S+"
    elseif name == "escape" then
      self.escape = value:match "^([\\`])%s*$"
        or self:refuse({ line = lines.number }, "the escape character must be \\ or `")
      if lines.number > 1 then
        -- An older builder reads no further than the first directive that it does not know.
        self:edit(1, 0, line .. "\n")
        self:edit(lines.offset, lines.offset + #line, "")
      end
    elseif name ~= "check" then
      return
    end
  end
end

---@private
---@param lines sbx.SourceLines
---@param line string? the first
---@return sbx.Instruction
function Dockerfile:join_lines(lines, line)
  local instruction, parts, length = { line = lines.number, pieces = {}, heredocs = {} }, {}, 0
  local continuation = ("%%f[%%%s]%%%s[ \t]*$"):format(self.escape, self.escape)
  while line do
    local mark = line:find(continuation)
    table.insert(instruction.pieces, { at = length + 1, offset = lines.offset })
    table.insert(parts, line:sub(1, (mark or 0) - 1))
    length = length + #parts[#parts]
    instruction.ends = lines.offset + #parts[#parts] - 1
    line = mark and next_code(lines)
    if mark and not line then
      -- It would run on into whatever is appended.
      self:edit(instruction.ends + 1, instruction.ends + 1, "")
    end
  end
  instruction.text = table.concat(parts)
  return instruction
end

---@private
---@param instruction sbx.Instruction
function Dockerfile:split_words(instruction)
  local all = words.split(instruction.text, self.escape)
  instruction.keyword = all[1] and table.remove(all, 1).text:upper() or ""
  instruction.flags, instruction.words = {}, all
  while all[1] and all[1].text:find "^%-%-." do
    local flag = table.remove(all, 1) --[[@as sbx.InstructionFlag]]
    flag.name, flag.value = (words.expand(flag.text, "\\") or flag.text):match "^%-%-([^=]*)=?(.*)"
    table.insert(instruction.flags, flag)
  end
  instruction.rest = all[1] and instruction.text:sub(all[1].from, all[#all].to) or ""
  if instruction.rest:find "^%[" then
    instruction.argv = validate.list(validate.string)(json.decode(instruction.rest) or false)
  end
end

---The words that open here-documents.
---@param instruction sbx.Instruction
---@return string[]
local function heredoc_words(instruction)
  local keyword = instruction.keyword
  if keyword == "ONBUILD" then
    keyword = instruction.rest:match("^%S*"):upper()
  end
  local found = {}
  if TAKES_HEREDOCS[keyword] and not instruction.argv and instruction.rest:find "<<" then
    local all, is_balanced = words.split(instruction.rest, "\\")
    for position, word in ipairs(is_balanced and all or {}) do
      local last = word.text:find "^%d*<<%-?$" and all[position + 1] or word
      local opening = instruction.rest:sub(word.from, last.to)
      if opening:find "^%d*<<[^<]+$" then
        table.insert(found, opening)
      end
    end
  end
  return found
end

---@param lines sbx.SourceLines
---@param word string
---@return sbx.Heredoc? heredoc nil if no line ends it, and then none is read
local function read_heredoc(lines, word)
  local dash, written = word:match "<<(%-?)%s*(.*)"
  local name = words.expand(written, "\\") or written
  local start, number = lines.following, lines.number
  local indent = dash == "-" and "\t*" or ""
  for line in next_line, lines do
    if line:match("^" .. indent .. "(.*)") == name then
      local body = lines.source:sub(start, lines.offset - 1)
      local content = ("\n" .. body):gsub("\n" .. indent, "\n"):sub(2)
      local is_quoted = written:find "['\"]" ~= nil
      return { word = word, name = name, body = body, content = content, is_quoted = is_quoted }
    end
  end
  lines.following, lines.number = start, number
end

---@private
---@param instruction sbx.Instruction
---@param lines sbx.SourceLines
function Dockerfile:read_heredocs(instruction, lines)
  for _, word in ipairs(heredoc_words(instruction)) do
    local heredoc = read_heredoc(lines, word)
    -- Most of Docker's versions leave `<< END` to the shell, and so must a shift in $(( )) be.
    local may_be_the_shells = word:find "<<%-?%s" or instruction.rest:find "%(%("
    if heredoc then
      table.insert(instruction.heredocs, heredoc)
      instruction.ends = lines.following - 2
    elseif not may_be_the_shells then
      self:refuse(instruction, "no line ends the here-document %s", word)
    end
  end
end

---Whether it asks for a front end other than Docker's, whose instructions may be anything.
---@return boolean
function Dockerfile:has_foreign_syntax()
  return self.syntax ~= nil and not ("/" .. self.syntax):find "/docker/dockerfile"
end

---@param source string with LF line ends
---@param title? string for messages
---@return sbx.Dockerfile
function Dockerfile.parse(source, title)
  local file = { source = source, escape = "\\", instructions = {}, edits = {}, edit_of = {} }
  file.title = title or "the Dockerfile"
  local self = setmetatable(file, Dockerfile)
  if source:find("\0", 1, true) then
    errors.misuse("%s has NUL bytes in it; save it as UTF-8", self.title)
  elseif source:find "\r%S" and not source:find "\n" then
    errors.misuse("%s has lines that end in CR alone; save it with LF or CRLF", self.title)
  end
  self:read_directives()
  local lines = { source = source, number = 0, offset = 1, following = 1 }
  for line in next_code, lines do
    local instruction = self:join_lines(lines, line)
    self:split_words(instruction)
    if not KEYWORDS[instruction.keyword] and not self:has_foreign_syntax() then
      self:refuse(instruction, "'%s' is no instruction", instruction.text:match "%S+" or "")
    end
    self:read_heredocs(instruction, lines)
    table.insert(self.instructions, instruction)
  end
  return self
end

---@param instruction sbx.Instruction
---@param word string
---@param values table<string, string>
---@return string
function Dockerfile:expand(instruction, word, values)
  local expanded, problem = words.expand(word, self.escape, values)
  return expanded or self:refuse(instruction, "%s", problem)
end

---The names of the arguments that it declares.
---@return table<string, true>
function Dockerfile:arguments()
  local names = {}
  for _, instruction in ipairs(self.instructions) do
    for _, word in ipairs(instruction.keyword == "ARG" and instruction.words or {}) do
      names[word.text:match "^[^=]*"] = true
    end
  end
  return names
end

---@param instruction sbx.Instruction
---@param position integer in its text
---@return integer offset in the source
local function offset_of(instruction, position)
  local offset = 0
  for _, piece in ipairs(instruction.pieces) do
    if piece.at <= position then
      offset = piece.offset + position - piece.at
    end
  end
  return offset
end

---@param instruction sbx.Instruction
---@param word sbx.Word
---@param replacement string
function Dockerfile:replace(instruction, word, replacement)
  if replacement ~= word.text then
    self.edit_of[word] = self.edit_of[word]
      or self:edit(offset_of(instruction, word.from), offset_of(instruction, word.to), "")
    self.edit_of[word].text, word.text = replacement, replacement
  end
end

---Replaces all that follows the flags, with the here-documents.
---@param instruction sbx.Instruction
---@param replacement string
function Dockerfile:replace_rest(instruction, replacement)
  self:edit(offset_of(instruction, instruction.words[1].from), instruction.ends, replacement)
end

---@param instruction sbx.Instruction
function Dockerfile:remove(instruction)
  self:edit(instruction.pieces[1].offset, instruction.ends, "")
end

---@param instruction sbx.Instruction
---@param lines string
function Dockerfile:insert_before(instruction, lines)
  local start = instruction.pieces[1].offset
  self:edit(start, start - 1, lines .. "\n")
end

---@param instruction sbx.Instruction
---@param line string
function Dockerfile:insert_after(instruction, line)
  self:edit(instruction.ends + 1, instruction.ends, "\n" .. line)
end

---@param line string
function Dockerfile:append(line)
  self:edit(#self.source + 1, #self.source, "\n" .. line)
end

---A JSON array that goes on over a line for each of its line breaks, since lines have a limit.
---@param argv string[]
---@return string
function Dockerfile:exec_form(argv)
  -- An escape character before the one that continues a line would cancel it.
  local escapes = { ["\\\\"] = "\\u005c", ["\\n"] = self.escape .. "\n\\n" }
  return (json.encode(argv):gsub("`", "\\u0060"):gsub("\\.", escapes))
end

---@return string edited
---@return integer[] origins for each of its lines, the author's line that it stands for
function Dockerfile:render()
  table.sort(self.edits, function(one, other)
    if one.from ~= other.from then
      return one.from < other.from
    end
    return one.to < other.to or one.to == other.to and one.order < other.order
  end)
  local parts, origins, line, at = {}, { 1 }, 1, 1
  local function add(part, step)
    table.insert(parts, part)
    for _ in part:gmatch "\n" do
      line = line + step
      table.insert(origins, line)
    end
  end
  for _, edit in ipairs(self.edits) do
    add(self.source:sub(at, edit.from - 1), 1)
    add(edit.text, 0)
    line = line + select(2, self.source:sub(edit.from, edit.to):gsub("\n", ""))
    at = edit.to + 1
  end
  add(self.source:sub(at), 1)
  return table.concat(parts), origins
end

return Dockerfile
