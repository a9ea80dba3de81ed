-- The rules for one line of tasks.jsonl.
local sbx = require "sbx"

local record = {}

---@class patcheval.Recipe
---@field schema_version integer
---@field base_image string
---@field sync_command string[]
---@field bootstrap_command? string[]
---@field environment? string[]

---@class patcheval.Record
---@field id string
---@field repository string
---@field issue_title string
---@field issue_body string
---@field source_archive string
---@field source_sha256 string
---@field hidden_test_patch string
---@field hidden_test_sha256 string
---@field reference_patch? string
---@field reference_sha256? string
---@field runtime_recipe patcheval.Recipe
---@field fail_to_pass_command string[]
---@field regression_command string[]
---@field setup_command? string[]
---@field protected_globs string[]
---@field ignored_globs? string[]
---@field timeout_s? integer
---@field validated boolean

---@alias patcheval.Rule fun(value: any): string? what the value should have been, if it is wrong

local MAX_LINE = 16 << 20
local LONGEST_IMAGE_NAME = 500

local ARRAY = getmetatable(sbx.json.array())

---@param value any
---@return boolean
function record.is_object(value)
  return type(value) == "table" and getmetatable(value) == nil
end

---@param value any
---@return boolean
local function is_word(value)
  return type(value) == "string" and value ~= "" and not value:find("\0", 1, true)
end

---@param expected string
---@param holds fun(value: any): any
---@return patcheval.Rule
local function rule(expected, holds)
  return function(value)
    return not holds(value) and expected or nil
  end
end

---@param of_value patcheval.Rule
---@return patcheval.Rule
local function optional(of_value)
  return function(value)
    return value ~= nil and value ~= sbx.json.null and of_value(value) or nil
  end
end

local text = rule("text that is not blank", function(value)
  return type(value) == "string" and value:find("%S")
end)

local id = rule("one line of text", function(value)
  return not text(value) and not value:find("%c")
end)

local list = rule("a list of one or more strings, none of them empty", function(value)
  local words = getmetatable(value) == ARRAY and #value > 0
  for _, word in ipairs(words and value or {}) do
    words = words and is_word(word)
  end
  return words
end)

local path = rule("a relative path that stays inside the dataset", function(value)
  return is_word(value) and not value:find("^/") and not ("/" .. value .. "/"):find("/%.%./")
end)

local checksum = rule("a SHA-256 in 64 lower-case hex digits", function(value)
  return type(value) == "string" and #value == 64 and not value:find("[^0-9a-f]")
end)

local timeout = rule("a whole number from 10 to 1800", function(value)
  return value == nil or math.type(value) == "integer" and value >= 10 and value <= 1800
end)

local pinned_image = rule("an image with a version as its tag, such as debian:12", function(value)
  return is_word(value)
    and #value <= LONGEST_IMAGE_NAME
    and value:find("^%w[%w._/:+-]*$")
    and value:find(":[^/:]*%d[^/:]*$")
end)

local environment = rule("a list of KEY=value, each on one line and no key twice", function(value)
  if list(value) then
    return false
  end
  local seen = {}
  for _, setting in ipairs(value) do
    local key = setting:match("^([%a_][%w_]*)=[^\r\n]*$")
    if not key or seen[key] then
      return false
    end
    seen[key] = true
  end
  return true
end)

---@param wanted any
---@param expected? string
---@return patcheval.Rule
local function exactly(wanted, expected)
  return rule(expected or tostring(wanted), function(value)
    return value == wanted
  end)
end

local FIELDS = {
  { "runtime_image", exactly(nil, "left out, since runtime_recipe has replaced it") },
  { "id", id },
  { "repository", text },
  { "issue_title", text },
  { "issue_body", text },
  { "source_archive", path },
  { "source_sha256", checksum },
  { "hidden_test_patch", path },
  { "hidden_test_sha256", checksum },
  { "reference_patch", optional(path) },
  { "runtime_recipe", rule("an object", record.is_object) },
  { "fail_to_pass_command", list },
  { "regression_command", list },
  { "setup_command", optional(list) },
  { "protected_globs", list },
  { "ignored_globs", optional(list) },
  { "timeout_s", timeout },
  { "validated", exactly(true) },
}

local RECIPE_FIELDS = {
  { "schema_version", exactly(1) },
  { "base_image", pinned_image },
  { "sync_command", list },
  { "bootstrap_command", optional(list) },
  { "environment", optional(environment) },
}

---@param field string
---@param expected string
---@param value any
---@return string
function record.complaint(field, expected, value)
  local writable, written = pcall(sbx.json.encode, value)
  local shown = writable and written or "too large a number"
  local found = #shown > 80 and sbx.text.valid(shown:sub(1, 80)) .. "…" or shown
  return ("%s: must be %s, but is %s"):format(field, expected, value == nil and "missing" or found)
end

---Takes out the nulls that the rules allow.
---@param object table
---@param fields { [1]: string, [2]: patcheval.Rule }[]
---@param prefix string
---@return string? problem
local function check_fields(object, fields, prefix)
  for _, field in ipairs(fields) do
    local name, expected = field[1], field[2](object[field[1]])
    if expected then
      return record.complaint(prefix .. name, expected, object[name])
    elseif object[name] == sbx.json.null then
      object[name] = nil
    end
  end
end

---@param recipe table
---@return string? problem
local function check_recipe(recipe)
  local known = {}
  for _, field in ipairs(RECIPE_FIELDS) do
    known[field[1]] = true
  end
  for name in pairs(recipe) do
    if not known[name] then
      return ("runtime_recipe.%s: a recipe has no such field"):format(name)
    end
  end
  return check_fields(recipe, RECIPE_FIELDS, "runtime_recipe.")
end

---@param line string
---@return patcheval.Record?
---@return string? problem which starts with the field's name
function record.parse(line)
  if #line > MAX_LINE then
    return nil, ("the line is over %d MiB"):format(MAX_LINE >> 20)
  elseif not utf8.len(line) then
    return nil, "not UTF-8; save the file in that encoding"
  end
  local value, problem = sbx.json.decode(line)
  if not record.is_object(value) then
    return nil, (problem or "not an object") .. "; each line must hold one whole JSON object"
  end
  problem = check_fields(value, FIELDS, "")
    or check_recipe(value.runtime_recipe)
    or value.reference_patch and check_fields(value, { { "reference_sha256", checksum } }, "")
  return not problem and value or nil, problem
end

return record
