-- The text of a compose file's values: variables, commands, durations and .env files.
local refusal = require "harbor.refusal"
local sbx = require "sbx"

local syntax = {}

---Gives a variable's value. Unless there is something to fall back on, it may refuse the task.
---@alias harbor.Lookup fun(name: string, has_fallback: boolean): string?

local SECONDS = { h = 3600, m = 60, s = 1, ms = 1e-3, us = 1e-6, ns = 1e-9 }

---@param inside string what stands between the braces
---@param lookup harbor.Lookup
---@return string
local function expand_braces(inside, lookup)
  local name, colon, operator, word = inside:match "^([%a_][%w_]*)(:?)([-+?]?)(.*)$"
  if not name or operator == "" and colon .. word ~= "" then
    refusal.invalid("its compose file has ${%s}, which is no variable", inside)
  end
  local value = lookup(name, operator == "-" or operator == "+")
  local is_set = value ~= nil and (colon == "" or value ~= "")
  if operator == "+" then
    return is_set and syntax.expand(word, lookup) or ""
  elseif operator == "-" and not is_set then
    return syntax.expand(word, lookup)
  elseif operator == "?" and not is_set then
    refusal.needs_variable("it needs a value in the variable %s", name)
  end
  return value or ""
end

---Puts values in place of $NAME and ${NAME…}, in a string or all through a table.
---@generic T
---@param value T
---@param lookup harbor.Lookup
---@return T
function syntax.expand(value, lookup)
  if type(value) == "table" and value ~= sbx.json.null then
    local copy, keys = {}, {}
    for key in pairs(value) do
      table.insert(keys, key)
    end
    table.sort(keys) -- so that the same variable is always the first to be missed
    for _, key in ipairs(keys) do
      copy[key] = syntax.expand(value[key], lookup)
    end
    return copy
  elseif type(value) ~= "string" then
    return value
  end
  local before, rest = value:match "^([^$]*)%$(.*)"
  if not before then
    return value
  end
  local token = rest:match "^%b{}" or rest:match "^[%a_][%w_]*" or rest:match "^%$?"
  local meaning = "$"
  if token:find "^[%a_{]" then
    meaning = expand_braces(token:match "^{(.*)}$" or token, lookup)
  end
  return before .. meaning .. syntax.expand(rest:sub(#token + 1), lookup)
end

---Splits a command as a shell would, but expands nothing.
---@param line string
---@return string[]
function syntax.words(line)
  local words, word, quote, is_escaped = {}, nil, nil, false
  for character in line:gmatch "." do
    if is_escaped then
      word, is_escaped = word .. character, false
    elseif character == "\\" and quote ~= "'" then
      word, is_escaped = word or "", true
    elseif character == quote then
      quote = nil
    elseif not quote and character:find "['\"]" then
      word, quote = word or "", character
    elseif quote or not character:find "%s" then
      word = (word or "") .. character
    elseif word then
      table.insert(words, word)
      word = nil
    end
  end
  if quote then
    refusal.invalid "its compose file has a command with an open quote"
  end
  table.insert(words, word)
  return words
end

---@param written string such as "1m30s"
---@return number? seconds
function syntax.duration(written)
  local seconds = 0
  local rest = written:gsub("(%d+%.?%d*)(%a+)", function(number, unit)
    seconds = seconds + tonumber(number) * (SECONDS[unit] or 0)
    return SECONDS[unit] and ""
  end)
  return (rest == "" or rest == "0") and seconds or nil
end

---@param source string an .env file's
---@param lookup harbor.Lookup
---@return table<string, string>
function syntax.env_file(source, lookup)
  local settings = {}
  local function lookup_or_above(name, has_fallback)
    return lookup(name, has_fallback or settings[name] ~= nil) or settings[name]
  end
  for line in sbx.text.clean(source):gmatch "[^\n]+" do
    local name, value = line:gsub("^%s*export%s", ""):match "^%s*([%w_.-]+)%s*=%s*(.-)%s*$"
    if name then
      local plain = value:match '^"(.*)"' or value:gsub("%s+#.*", "")
      settings[name] = value:match "^'(.*)'" or syntax.expand(plain, lookup_or_above)
    end
  end
  return settings
end

return syntax
