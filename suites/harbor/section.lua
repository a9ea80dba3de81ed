-- A table from task.toml or a compose file, whose values are checked as they are taken.
local refusal = require "harbor.refusal"
local sbx = require "sbx"

---Each method gives nil for a key that is unset, unless it gives a list or a table.
---@class harbor.Section
---@field values table
---@field private prefix string such as "task.toml: verifier."
local Section = {}
Section.__index = Section

---@param values any
---@param prefix string
---@return harbor.Section
function Section.new(values, prefix)
  if values == nil or values == sbx.json.null then
    values = {}
  elseif type(values) ~= "table" or values[1] ~= nil then
    refusal.invalid("%s must be a table", (prefix:gsub("[.: ]+$", "")))
  end
  return setmetatable({ values = values, prefix = prefix }, Section)
end

---@param key string
---@return any
function Section:get(key)
  local value = self.values[key]
  if value ~= sbx.json.null then
    return value
  end
end

---The value is not quoted, since a secret may have been put in it.
---@param key string
---@param expected string
---@return any never
function Section:refuse(key, expected)
  return refusal.invalid("%s%s must be %s", self.prefix, key, expected)
end

---@return string[]
function Section:keys()
  local keys = {}
  for key in pairs(self.values) do
    table.insert(keys, key)
  end
  table.sort(keys)
  return keys
end

---@param key string
---@return string?
function Section:text(key)
  local value = self:get(key)
  if value ~= nil and (type(value) ~= "string" or value:find "\0") then
    self:refuse(key, "a string")
  end
  return value ~= "" and value or nil
end

---@param key string
---@return string
function Section:required_text(key)
  return self:text(key) or self:refuse(key, "given")
end

---@param key string
---@param least? number 0 by default
---@return number?
function Section:number(key, least)
  local value = self:get(key)
  if value == nil then
    return nil
  end
  local number = tonumber(value)
  if not (number and number >= (least or 0) and number < 1e9) then
    self:refuse(key, least and ("a number of at least %g"):format(least) or "a number, and not negative")
  end
  return number
end

---@param key string
---@return boolean?
function Section:boolean(key)
  local value = self:get(key)
  if value == nil or type(value) == "boolean" then
    return value
  elseif value ~= "true" and value ~= "false" then
    self:refuse(key, "true or false")
  end
  return value == "true"
end

---@param key string
---@param ... string the choices
---@return string?
function Section:choice(key, ...)
  local value = self:text(key)
  for _, choice in ipairs { ... } do
    if value and value:lower() == choice then
      return choice
    end
  end
  return value and self:refuse(key, "one of " .. table.concat({ ... }, ", "))
end

---@param key string
---@return string? user a name or an id
function Section:user(key)
  local value = self:get(key)
  return math.type(value) == "integer" and tostring(value) or self:text(key)
end

---@param key string
---@return any[]
function Section:list(key)
  local value = self:get(key)
  if value ~= nil and (type(value) ~= "table" or next(value) ~= nil and value[1] == nil) then
    self:refuse(key, "a list")
  end
  return value or {}
end

---@param key string
---@return string[]
function Section:texts(key)
  local texts = {}
  for position, value in ipairs(self:list(key)) do
    texts[position] = type(value) == "table" and self:refuse(key, "a list of strings") or tostring(value)
  end
  return texts
end

---@param key string
---@return harbor.Section
function Section:section(key)
  return Section.new(self:get(key), self.prefix .. key .. ".")
end

---@param key string
---@param short_form? string the key that a plain string in the list stands for
---@return harbor.Section[]
function Section:sections(key, short_form)
  local sections = {}
  for position, value in ipairs(self:list(key)) do
    if short_form and type(value) == "string" then
      value = { [short_form] = value }
    end
    sections[position] = Section.new(value, ("%s%s[%d]."):format(self.prefix, key, position))
  end
  return sections
end

---@param key string
---@return table<string, string>
function Section:settings(key)
  local settings = {}
  for name, value in pairs(self:section(key).values) do
    if type(value) == "table" or name == "" or name:find "[=\0]" or tostring(value):find "\0" then
      self:refuse(key, "a table of names and strings")
    end
    settings[name] = tostring(value)
  end
  return settings
end

return Section
