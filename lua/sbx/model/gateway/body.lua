-- A request's JSON object, whose members go on as they were written unless they are changed.
-- Encoding it afresh would sort the properties of its tools, and their order sways a model.
--
-- An agent sends its whole history with every request. The part that repeats its last request byte
-- for byte has been read and checked already, and is only passed on.
local Connection = require "sbx.model.gateway.connection"
local core = require "sbx.core"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local refuse = Connection.refuse

---@class sbx.BodyHistory
---@field cuts integer[] where its brackets and commas are
---@field start integer where it begins in the body's `source`
---@field known integer how many of its messages are left unread
---@field opening table[] its first few messages, which hold any system prompt
---@field changed table<integer, string> messages to send in place of the agent's, by position
---@field extends? boolean it has all of the last one in it

---@class sbx.Body
---@field fields table change a member by replacing it; the history has only its new messages
---@field source string
---@field history? sbx.BodyHistory
---@field private history_field? string
---@field private originals table<string, { value: any, from: integer, to: integer }>
local Body = {}
Body.__index = Body

local MAX_VALUES = 500000
local MAX_MEMBERS = 1000
local OPENING = 4
local NO_OBJECT = "the body is not a JSON object"

-- JavaScript writes half of a surrogate pair where it cuts an emoji in two.
local READING = { surrogates = true }

---@param source string
---@return table
local function decode(source)
  if not utf8.len(source) then
    refuse(400, "the body is not UTF-8")
  end
  return json.decode_within(READING, source) or refuse(400, NO_OBJECT .. " with valid members")
end

---@param source string
---@param from? integer of the opening bracket
---@param closing string
---@return integer[] cuts
local function split(source, from, closing)
  local cuts = from and core.split_json(source, from) or refuse(400, NO_OBJECT)
  return source:sub(cuts[#cuts], cuts[#cuts]) == closing and cuts or refuse(400, NO_OBJECT)
end

---How many whole messages this history has in common with an earlier one.
---@param source string
---@param cuts integer[]
---@param earlier sbx.Body
---@return integer
local function count_shared(source, cuts, earlier)
  local before = earlier.history.cuts
  local same, count = core.shared_prefix(source, cuts[1], earlier.source, earlier.history.start), 0
  for position = 2, math.min(#cuts, #before) do
    local size = cuts[position] - cuts[1]
    if size > same or size ~= before[position] - before[1] then
      break
    end
    count = count + 1
  end
  return count
end

---@private
---@param from integer of its opening bracket
---@param to integer where its member ends
---@param earlier? sbx.Body
---@return table[] messages that are new, and at least the last
function Body:read_history(from, to, earlier)
  local source = self.source
  local cuts, before = split(source, from, "]"), earlier and earlier.history
  local shared = earlier and before and count_shared(source, cuts, earlier) or 0
  local known = math.min(shared, #cuts - 2)
  known = known >= OPENING and known or 0
  local messages = decode("[" .. source:sub(cuts[known + 1] + 1, to))
  if known > 0 and not messages[1] then
    refuse(400, NO_OBJECT .. " with valid members")
  end
  local history = { cuts = cuts, start = cuts[1], known = known, changed = {} }
  history.opening =
    table.move(known > 0 and before and before.opening or messages, 1, OPENING, 1, {})
  history.extends = before and shared == #before.cuts - 1
  for position, message in pairs(before and before.changed or {}) do
    history.changed[position] = position <= known and message or nil
  end
  self.history = history
  return messages
end

---@param source string
---@param history_field? string
---@param earlier? sbx.Body the last that was accepted on the same route
---@return sbx.Body
function Body.parse(source, history_field, earlier)
  local cuts = split(source, source:match "^%s*(){", "}")
  -- Counted before any is parsed, since a parsed value takes far more room than its text.
  if #cuts > MAX_MEMBERS + 1 or select(2, core.measure_json(source)) > MAX_VALUES then
    refuse(413, "the request holds more JSON values than the gateway's limit")
  elseif source:find("%S", cuts[#cuts] + 1) then
    refuse(400, NO_OBJECT)
  end
  local body = { fields = {}, originals = {}, source = source, history_field = history_field }
  setmetatable(body, Body)
  for position = 1, #cuts - 1 do
    local from, to = cuts[position] + 1, cuts[position + 1] - 1
    local value
    local name, list = source:match('^[ \t\r\n]*"(%l+)"[ \t\r\n]*:[ \t\r\n]*()%[', from)
    if name and name == history_field then
      value = body:read_history(list, to, earlier)
    else
      name, value = next(decode("{" .. source:sub(from, to) .. "}"))
      body.history = name ~= history_field and body.history or nil
    end
    name = name or refuse(400, NO_OBJECT .. " with valid members")
    body.fields[name], body.originals[name] = value, { value = value, from = from, to = to }
  end
  return body
end

---The same fields, with the start of the history in place of its end.
---@return table
function Body:opening()
  local opening = self.history and { [self.history_field] = self.history.opening }
  return setmetatable(opening or {}, { __index = self.fields })
end

---@param value any
---@return string
local function encode(value)
  local writable, written = pcall(json.encode, value)
  return writable and written or refuse(400, NO_OBJECT)
end

---Sends another message in place of each new one for which `change` returns one.
---@param change fun(message: any): table?
function Body:change_messages(change)
  local history = self.history
  if not history then
    return
  end
  for position, message in ipairs(self.fields[self.history_field]) do
    local changed = change(message)
    history.changed[history.known + position] = changed and encode(changed)
  end
end

---@private
---@param name string
---@param parts string[] takes the member as it was written
function Body:copy_member(name, parts)
  local original = self.originals[name]
  local from, history =
    original.from, name == self.history_field and self.history or { changed = {} }
  for _, position in ipairs(text.sorted_keys(history.changed)) do
    table.insert(parts, self.source:sub(from, history.cuts[position]))
    table.insert(parts, history.changed[position])
    from = history.cuts[position + 1]
  end
  table.insert(parts, self.source:sub(from, original.to))
end

---Can be called once. The text then stands for the source, so that only one of them is kept.
---@return string
function Body:encode()
  local parts, history, start = {}, self.history, nil
  for position, name in ipairs(text.sorted_keys(self.fields)) do
    local value, original = self.fields[name], self.originals[name]
    table.insert(parts, position == 1 and "{" or ",")
    if original and original.value == value then
      if history and name == self.history_field and not next(history.changed) then
        start = #table.concat(parts) + history.start - original.from + 1
      end
      self:copy_member(name, parts)
    else
      table.insert(parts, encode({ [name] = value }):sub(2, -2))
    end
  end
  table.insert(parts, "}")
  local encoded = table.concat(parts)
  if history and start then
    self.source, history.start = encoded, start
  end
  return encoded
end

return Body
