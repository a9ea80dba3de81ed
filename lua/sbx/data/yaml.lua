-- YAML. libyaml parses it, and this makes values of its events by YAML 1.2's core schema.
local File = require "sbx.data.file"
local core = require "sbx.core"
local json = require "sbx.util.json"
local text = require "sbx.util.text"

local yaml = {}

local MAX_BYTES = 16 << 20
-- These two count an alias as all that it stands for.
local MAX_VALUES = 1000000
local MAX_TEXT = 64 << 20

local STANDARD_TAG = "^tag:yaml%.org,2002:"

local WORDS = { [""] = json.null }
for value, spellings in pairs {
  [json.null] = "~ null Null NULL",
  [true] = "true True TRUE",
  [false] = "false False FALSE",
  [math.huge] = ".inf .Inf .INF +.inf +.Inf +.INF",
  [-math.huge] = "-.inf -.Inf -.INF",
} do
  for word in spellings:gmatch "%S+" do
    WORDS[word] = value
  end
end
WORDS[".nan"], WORDS[".NaN"], WORDS[".NAN"] = 0 / 0, 0 / 0, 0 / 0

---@class sbx.YamlDocument
---@field file sbx.DataFile
---@field events sbx.core.YamlEvents
---@field anchors table<string, { event: sbx.core.YamlEvent, value: any }>
---@field values integer so far
---@field bytes integer of text so far
local Document = {}
Document.__index = Document

---@return sbx.core.YamlEvent
function Document:next()
  local event, problem, line = self.events:next()
  return event or self.file:refuse(line or 1, "not valid YAML (%s)", problem)
end

---@param value any
---@param depth integer
---@param line integer
function Document:count(value, depth, line)
  self.values = self.values + 1
  self.bytes = self.bytes + (type(value) == "string" and #value or 0)
  if depth > File.MAX_DEPTH then
    self.file:refuse(line, "nested too deeply: over %d levels", File.MAX_DEPTH)
  elseif self.values > MAX_VALUES then
    self.file:refuse(line, "over %d values, with its aliases written out", MAX_VALUES)
  elseif self.bytes > MAX_TEXT then
    self.file:refuse_size(line, "the text, with its aliases written out,", MAX_TEXT)
  end
end

---An alias gives a copy, so that changing one place does not change another.
---@param value any
---@param depth integer
---@param line integer
---@return any
function Document:copy(value, depth, line)
  self:count(value, depth, line)
  if type(value) ~= "table" or value == json.null then
    return value
  end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    self.bytes = self.bytes + (type(key) == "string" and #key or 0)
    copy[key] = self:copy(member, depth + 1, line)
  end
  return copy
end

---What text with no quotes stands for.
---@param word string
---@param line integer
---@return any
function Document:resolve(word, line)
  if WORDS[word] ~= nil then
    return WORDS[word]
  elseif word:find "^[+-]?0%d+$" then
    -- It is octal in YAML 1.1 and decimal in 1.2, and either would lose what was written.
    return word
  elseif word:find "^[+-]?[%d.][%d.eE+-]*$" and tonumber(word) then
    return self.file:number(word, line)
  elseif word:find "^0x%x+$" or word:find "^0o[0-7]+$" then
    local base, number = word:find "^0x" and 16 or 8, 0
    for digit in word:gmatch(".", 3) do
      if number > math.maxinteger // base then
        self.file:refuse(line, "the number %s does not fit in 64 bits", text.line(word, 40))
      end
      number = number * base + tonumber(digit, base)
    end
    return number
  end
  return word
end

---@param value any
---@return string
local function tag_of(value)
  if value == json.null then
    return "!!null"
  elseif type(value) == "table" then
    return json.is_array(value) and "!!seq" or "!!map"
  elseif type(value) == "number" then
    return math.type(value) == "integer" and "!!int" or "!!float"
  end
  return type(value) == "boolean" and "!!bool" or "!!str"
end

---@param event sbx.core.YamlEvent
---@param tag? string
---@return any
function Document:scalar(event, tag)
  if tag == "!!str" or tag == "!" or not (tag or event.plain) then
    return event.text
  end
  local value = self:resolve(event.text, event.line)
  return tag == "!!float" and type(value) == "number" and value + 0.0 or value
end

---@param depth integer
---@return any[]
function Document:sequence(depth)
  local list, event = json.array(), self:next()
  while event.kind ~= "end" do
    table.insert(list, self:value(event, depth + 1))
    event = self:next()
  end
  return list
end

---@param alias sbx.core.YamlEvent
---@return { event: sbx.core.YamlEvent, value: any }
function Document:anchored(alias)
  return self.anchors[alias.anchor]
    or self.file:refuse(alias.line, "*%s names no anchor that ends before it", alias.anchor)
end

---A key is the text that was written, even if that looks like a number.
---@param event sbx.core.YamlEvent
---@param depth integer
---@return string
function Document:key(event, depth)
  self:value(event, depth)
  local written = event.kind == "alias" and self:anchored(event).event or event
  return written.text or self.file:refuse(event.line, "a key must be text")
end

---A mapping's own keys win over merged ones, and an earlier merged one over a later.
---@param map table
---@param merged any a mapping, or a list of them
---@param line integer
function Document:merge(map, merged, line)
  for _, other in ipairs(json.is_array(merged) and merged or { merged }) do
    if tag_of(other) ~= "!!map" then
      self.file:refuse(line, "<< takes a mapping, or a list of mappings")
    end
    for key, member in pairs(other) do
      if map[key] == nil then
        map[key] = member
      end
    end
  end
end

---@param depth integer
---@return table
function Document:mapping(depth)
  local map, line_of, event = {}, {}, self:next()
  while event.kind ~= "end" do
    local key = self:key(event, depth)
    if line_of[key] then
      self.file:refuse(event.line, "line %d has the key '%s' too", line_of[key], text.line(key, 60))
    end
    line_of[key] = event.line
    local member = self:value(self:next(), depth + 1)
    if key == "<<" and event.plain then
      self:merge(map, member, event.line)
    else
      map[key] = member
    end
    event = self:next()
  end
  return map
end

---@param event sbx.core.YamlEvent its first
---@param depth integer
---@return any
function Document:value(event, depth)
  if event.kind == "alias" then
    return self:copy(self:anchored(event).value, depth, event.line)
  end
  self:count(event.text, depth, event.line)
  local tag, value = event.tag and event.tag:gsub(STANDARD_TAG, "!!"), nil
  if event.kind == "scalar" then
    value = self:scalar(event, tag)
  elseif event.kind == "sequence" then
    value = self:sequence(depth)
  else
    value = self:mapping(depth)
  end
  if tag and tag ~= "!" and tag ~= tag_of(value) then
    self.file:refuse(event.line, "cannot read this value as %s", text.line(tag, 60))
  end
  if event.anchor then
    self.anchors[event.anchor] = { event = event, value = value }
  end
  return value
end

---@param file sbx.DataFile
---@return any
function yaml.value(file)
  local events <close> = core.yaml_events(file:text(MAX_BYTES))
  local document =
    setmetatable({ file = file, events = events, anchors = {}, values = 0, bytes = 0 }, Document)
  local value = json.null
  document:next() -- the stream's start
  while document:next().kind == "document" do
    local first = document:next()
    if first.text ~= "" or not first.plain then
      if document.values > 0 then
        file:refuse(first.line, "a second document starts here, and a file may hold only one")
      end
      value = document:value(first, 1)
    end
    document:next() -- the document's end
  end
  return value
end

return yaml
