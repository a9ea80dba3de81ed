-- Which paths a .dockerignore leaves out of a context.
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"

---@class sbx.IgnoreRule
---@field patterns string[] Lua's, of which any may match
---@field is_exception boolean
---@field stem string what it has before its first wildcard
---@field depth number how many folders deep it reaches

---@class sbx.Ignore
---@field private rules sbx.IgnoreRule[]
---@field private matches table<string, table<sbx.IgnoreRule, true>> by folder
---@field private verdicts table<string, boolean> by path
local Ignore = {}
Ignore.__index = Ignore

local ANY_CHARACTER = "[^/\x80-\xBF][\x80-\xBF]*"
local MOST_PATTERNS = 256

---Resolves ".", ".." and spare slashes.
---@param path string
---@return string
local function clean(path)
  local names = {}
  for name in path:gmatch "[^/]+" do
    if name == ".." and names[1] and names[#names] ~= ".." then
      table.remove(names)
    elseif name ~= "." and (name ~= ".." or not path:find "^/") then
      table.insert(names, name)
    end
  end
  return table.concat(names, "/")
end

---@param glob string
---@param at integer just after the [
---@return string? set in Lua's notation
---@return integer? following
local function read_set(glob, at)
  local negation = glob:match("^%^?", at)
  local set = ""
  at = at + #negation
  while set == "" or not glob:find("^%]", at) do
    local member = glob:match("^\\[ -~]", at) or glob:match("^[^]\\\x80-\xFF]", at)
    if not member then
      return nil
    end
    at = at + #member
    set = set .. (member == "-" and member or member:sub(-1):gsub("[]%%^-]", "%%%0"))
  end
  return (negation == "" and "[%s]" or "[^\x80-\xBF%s][\x80-\xBF]*"):format(set), at + 1
end

---@param glob string
---@param at integer
---@return string[]? choices the ways to match what stands there
---@return integer? following
local function read_element(glob, at)
  local stars = glob:match("^%*%*/?", at)
  if stars and (at + #stars > #glob or glob:find "^%*%*[^][/*?\\][^][*?\\]*$") then
    return { ".*" }, at + #stars
  elseif stars then
    return { "", ".*/" }, at + #stars
  elseif glob:find("^%[", at) then
    local set, following = read_set(glob, at + 1)
    return set and { set }, following
  end
  local element = glob:match("^\\.", at) or glob:match("^[^\\]", at)
  if element then
    local wildcard = ({ ["*"] = "[^/]*", ["?"] = ANY_CHARACTER })[element]
    return { wildcard or (element:sub(-1):gsub("%p", "%%%0")) }, at + #element
  end
end

---Lua's patterns have no alternatives, so each ** doubles their number.
---@param glob string
---@return string[]?
local function patterns_of(glob)
  local patterns, at = { "^" }, 1
  while at <= #glob do
    local choices, following = read_element(glob, at)
    if not (choices and following) or #patterns * #choices > MOST_PATTERNS then
      return nil
    end
    local longer, ending = {}, following > #glob and "$" or ""
    for _, start in ipairs(patterns) do
      for _, choice in ipairs(choices) do
        table.insert(longer, start .. choice .. ending)
      end
    end
    patterns, at = longer, following
  end
  return patterns
end

---@param source string
---@param title string for messages
---@return sbx.Ignore
function Ignore.parse(source, title)
  if source:find("\0", 1, true) then
    errors.misuse("%s has NUL bytes in it; save it as UTF-8", title)
  elseif source:find "\r[^\r\n]" then
    errors.misuse("%s has lines that end in CR alone; save it with LF or CRLF", title)
  end
  local rules, number = {}, 0
  for line in text.clean(source):gmatch "[^\n]*" do
    number = number + 1
    local mark, written = line:match "^%s*(!?)%s*(.-)%s*$"
    local glob = line:find "^#" and "" or clean(written):match "^%s*(.-)%s*$"
    local patterns = patterns_of(glob)
    if not patterns or mark .. written == "!" then
      errors.misuse(
        "line %d of %s: cannot read the pattern %s",
        number,
        title,
        text.line(line, 200)
      )
    elseif glob ~= "" then
      table.insert(rules, {
        patterns = patterns,
        is_exception = mark == "!",
        stem = glob:match "^[^[*?\\]*",
        depth = (glob:find "%*%*" or glob:find "%[") and math.huge or select(2, glob:gsub("/", "")),
      })
    end
  end
  return setmetatable({ rules = rules, matches = {}, verdicts = {} }, Ignore)
end

---@param rule sbx.IgnoreRule
---@param path string
---@return boolean
local function matches(rule, path)
  for _, pattern in ipairs(rule.patterns) do
    if path:find(pattern) then
      return true
    end
  end
  return false
end

---The last rule that matches the path, or matched its folder, decides. As in Docker, a rule that
---could not change the verdict is not tried, and so does not count for what is inside either.
---@private
---@param path string
---@return boolean is_ignored
---@return table<sbx.IgnoreRule, true> matched
function Ignore:judge(path)
  local folder = path:match "^(.*)/"
  if folder and not self.matches[folder] then
    self.matches[folder] = select(2, self:judge(folder))
  end
  local inherited, matched, is_ignored = self.matches[folder] or {}, {}, false
  for _, rule in ipairs(self.rules) do
    if inherited[rule] or rule.is_exception == is_ignored and matches(rule, path) then
      matched[rule], is_ignored = true, not rule.is_exception
    end
  end
  return is_ignored, matched
end

---@param path string
---@return boolean
function Ignore:ignores(path)
  if self.verdicts[path] == nil then
    self.verdicts[path] = self:judge(path)
  end
  return self.verdicts[path]
end

---Whether an ignored folder has to be entered all the same.
---@param folder string
---@return boolean
function Ignore:may_keep_inside(folder)
  local start, depth = folder .. "/", select(2, folder:gsub("/", "")) + 1
  for _, rule in ipairs(self.rules) do
    local shared = math.min(#start, #rule.stem)
    if
      rule.is_exception
      and rule.depth >= depth
      and start:sub(1, shared) == rule.stem:sub(1, shared)
    then
      return true
    end
  end
  return false
end

return Ignore
