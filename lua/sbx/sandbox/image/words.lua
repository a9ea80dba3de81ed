-- The words of a Dockerfile's instructions: their quotes, escapes and variables.
local errors = require "sbx.util.errors"

local words = {}

---@class sbx.Word
---@field text string as it is written, or has been replaced
---@field from integer where it starts in what was split
---@field to integer

---Splits at the spaces that are neither quoted nor escaped.
---@param line string
---@param escape string
---@return sbx.Word[]
---@return boolean is_balanced whether every quote is closed
function words.split(line, escape)
  local found, quote, at = {}, nil, line:find "%S"
  while at do
    local from = at
    while at <= #line and (quote or not line:find("^%s", at)) do
      local character = line:sub(at, at)
      if character == escape and quote ~= "'" then
        at = at + 1
      elseif character == quote then
        quote = nil
      elseif not quote and (character == "'" or character == '"') then
        quote = character
      end
      at = at + 1
    end
    table.insert(found, { text = line:sub(from, at - 1), from = from, to = at - 1 })
    at = line:find("%S", at)
  end
  return found, quote == nil
end

---@class sbx.WordReader
---@field text string
---@field at integer
---@field escape string
---@field values? table<string, string> without them, $ is an ordinary character
---@field has_quotes boolean

---@param format string
---@return any never
local function refuse(format, ...)
  error(errors.new("bad_word", "caller", format:format(...)))
end

---Moves past what matches, and returns it.
---@param reader sbx.WordReader
---@param pattern string
---@return string?
local function take(reader, pattern)
  local taken = reader.text:match("^" .. pattern, reader.at)
  reader.at = reader.at + #(taken or "")
  return taken
end

---@param glob string
---@param star string what * becomes
---@return string
local function pattern_of(glob, star)
  local wildcards = { ["*"] = star, ["?"] = "." }
  return (
    glob:gsub("(\\?)(%p)", function(backslash, character)
      return backslash == "" and wildcards[character] or "%" .. character
    end)
  )
end

---What each operator in ${NAME OPERATOR WORD} makes of a value, which is nil if it is not set.
---@type table<string, fun(value: string?, word: string): string?>
local OPERATORS = {
  ["-"] = function(value, word)
    return value or word
  end,
  ["+"] = function(value, word)
    return value and word
  end,
  ["#"] = function(value, glob)
    return value and value:gsub("^" .. pattern_of(glob, ".-"), "")
  end,
  ["##"] = function(value, glob)
    return value and value:gsub("^" .. pattern_of(glob, ".*"), "")
  end,
  ["%"] = function(value, glob)
    return value and value:match("^(.*)" .. pattern_of(glob, ".*") .. "$") or value
  end,
  ["%%"] = function(value, glob)
    return value and value:match("^(.-)" .. pattern_of(glob, ".*") .. "$") or value
  end,
}

---@type fun(reader: sbx.WordReader, stop?: string, keeps_escapes?: boolean): string
local read_until

---@param reader sbx.WordReader after the name in ${NAME…}
---@param name string
---@return string?
local function read_operation(reader, name)
  local value = reader.values[name] ---@type string?
  local operator = take(reader, ":?[-+?]") or take(reader, "##?") or take(reader, "%%%%?")
  if not operator then
    local slashes = take(reader, "//?") or refuse("${%s… is no expansion that Docker has", name)
    local pattern = pattern_of(read_until(reader, "/", true), ".*")
    local replacement = read_until(reader, "}", true):gsub("%%", "%%%%")
    return value and value:gsub(pattern, replacement, slashes == "/" and 1 or nil)
  end
  local word = read_until(reader, "}", operator:find "^[#%%]" ~= nil)
  if operator:find "^:" then
    operator = operator:sub(2)
    value = value ~= "" and value or nil
  end
  if operator == "?" then
    return value or refuse("%s: %s", name, word ~= "" and word or "it needs a value")
  end
  return OPERATORS[operator](value, word)
end

---@param reader sbx.WordReader
---@return string?
local function take_name(reader)
  return take(reader, "%d+") or take(reader, "[@*#?$!-]") or take(reader, "[%w_]+")
end

---@param reader sbx.WordReader after the $
---@return string
local function read_variable(reader)
  if not take(reader, "{") then
    local name = take_name(reader)
    return name and (reader.values[name] or "") or "$"
  end
  local name = take_name(reader) or refuse "a ${ is followed by no name"
  if take(reader, "}") then
    return reader.values[name] or ""
  end
  return read_operation(reader, name) or ""
end

---@param reader sbx.WordReader
---@param stop? string the closing character, which is passed; by default the text's end
---@param keeps_escapes? boolean for a glob, which has escapes of its own
---@return string
function read_until(reader, stop, keeps_escapes)
  local parts = {}
  while true do
    local character = take(reader, "[%w%s]+") or take(reader, ".")
    if character == stop then
      return table.concat(parts)
    end
    local part = character or refuse("a closing %s is missing", stop)
    if character == "$" and reader.values then
      part = read_variable(reader)
    elseif character == reader.escape and stop == '"' then
      part = take(reader, '["$%' .. reader.escape .. "]") or character
    elseif character == reader.escape then
      part = (keeps_escapes and character or "") .. (take(reader, ".") or "")
    elseif character == '"' and reader.has_quotes then
      part = read_until(reader, '"')
    elseif character == "'" and reader.has_quotes and stop ~= '"' then
      part = (take(reader, "[^']*'") or refuse "a closing ' is missing"):sub(1, -2)
    end
    table.insert(parts, part)
  end
end

---@param reader sbx.WordReader
---@return string?, string? message
local function read(reader)
  return errors.returning(function(failure)
    return failure.code == "bad_word"
  end, function()
    return read_until(reader)
  end)
end

---@param word string
---@param escape string
---@param values? table<string, string> without them, it only loses its quotes and escapes
---@return string?, string? message
function words.expand(word, escape, values)
  return read { text = word, at = 1, escape = escape, values = values, has_quotes = true }
end

---Likewise for a here-document, in which quotes are ordinary characters.
---@param body string
---@param values table<string, string>
---@return string?, string? message
function words.expand_document(body, values)
  return read { text = body, at = 1, escape = "\\", values = values, has_quotes = false }
end

---A word that expands to `value`.
---@param value string
---@return string
function words.quote(value)
  return ("'%s'"):format((value:gsub("'", [['"'"']])))
end

return words
