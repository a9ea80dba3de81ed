-- Reads as much of a Dockerfile as it takes to know its bases and to add lines to it.
local errors = require "sbx.util.errors"

local dockerfile = {}

---@class sbx.Instruction
---@field keyword string in upper case; "#" for a parser directive
---@field rest string on one line
---@field heredocs? string the lines that follow it, as they stand

local BUILDKIT_FLAGS = {
  RUN = { "mount", "network", "security", "device" },
  COPY = { "link", "chmod", "parents", "exclude" },
  ADD = { "link", "chmod", "checksum", "exclude", "keep%-git%-dir", "unpack" },
}

---@param line string
---@return boolean
local function is_idle(line)
  return line:find("^%s*$") ~= nil or line:find("^%s*#") ~= nil
end

---The last line of the here-documents that an instruction opens, or `at` if it opens none.
---@param rest string
---@param lines string[]
---@param at integer
---@return integer
local function end_of_heredocs(rest, lines, at)
  for word in rest:gmatch("%f[<]<<%-?[\"']?([%a_][%w_]*)") do
    for later = at + 1, #lines do
      if lines[later]:match("^\t*(.*)") == word then
        at = later
        break
      end
    end
  end
  return at
end

---@param source string with LF line ends
---@return sbx.Instruction[]
function dockerfile.parse(source)
  local lines, instructions, at = {}, {}, 1
  for line in source:gmatch("[^\n]*") do
    lines[#lines + 1] = line
  end
  local escape = "\\"
  while lines[at] and lines[at]:find("^#%s*%a+%s*=") do
    escape = lines[at]:match("^#%s*escape%s*=%s*(%S)") or escape
    instructions[at] = { keyword = "#", rest = lines[at]:match("^#%s*(.*)") }
    at = at + 1
  end

  local continued, joined = "^(.*)%" .. escape .. "%s*$", ""
  while at <= #lines do
    if not is_idle(lines[at]) then
      local unfinished = lines[at]:match(continued)
      joined = joined .. (unfinished or lines[at])
      if not unfinished then
        local keyword, rest = joined:match("^%s*(%S+)%s*(.*)")
        local last = BUILDKIT_FLAGS[keyword:upper()] and end_of_heredocs(rest, lines, at) or at
        local heredocs = last > at and table.concat(lines, "\n", at + 1, last) or nil
        table.insert(instructions, { keyword = keyword:upper(), rest = rest, heredocs = heredocs })
        joined, at = "", last
      end
    end
    at = at + 1
  end
  if joined ~= "" then
    errors.misuse("the Dockerfile's last line ends with %s, but nothing follows", escape)
  end
  return instructions
end

---@param instructions sbx.Instruction[]
---@return string
function dockerfile.render(instructions)
  local lines = {}
  for _, instruction in ipairs(instructions) do
    lines[#lines + 1] = instruction.keyword .. " " .. instruction.rest
    lines[#lines + 1] = instruction.heredocs
  end
  return table.concat(lines, "\n") .. "\n"
end

---Splits what follows a keyword into its leading --flags and the rest.
---@param instruction sbx.Instruction
---@return string flags, string rest
function dockerfile.split_flags(instruction)
  local at = 1
  while instruction.rest:find("^%-%-%S+%s+", at) do
    at = instruction.rest:match("^%S+%s+()", at)
  end
  return instruction.rest:sub(1, at - 1), instruction.rest:sub(at)
end

---@param instructions sbx.Instruction[]
---@return boolean
function dockerfile.needs_buildkit(instructions)
  for _, instruction in ipairs(instructions) do
    if instruction.heredocs or instruction.keyword == "#" and instruction.rest:find("^syntax") then
      return true
    end
    local flags = dockerfile.split_flags(instruction)
    for _, flag in ipairs(BUILDKIT_FLAGS[instruction.keyword] or {}) do
      if flags:find("%-%-" .. flag .. "[=%s]") then
        return true
      end
    end
  end
  return false
end

---@param word string
---@param values table<string, string>
---@return string
local function expand(word, values)
  local function value_of(name, fallback)
    return (values[name] or "") ~= "" and values[name] or fallback
  end
  local braced = word:gsub("[\"']", ""):gsub("%$([%a_][%w_]*)", "${%1}")
  return (braced:gsub("%${([%w_]+):?%-?([^}]*)}", value_of))
end

---The names of the arguments that it declares.
---@param instructions sbx.Instruction[]
---@return table<string, true>
function dockerfile.arguments(instructions)
  local names = {}
  for _, instruction in ipairs(instructions) do
    for name in (instruction.keyword == "ARG" and instruction.rest or ""):gmatch("([^%s=]+)%S*") do
      names[name] = true
    end
  end
  return names
end

---Replaces each image named by FROM or by COPY --from with what `resolve` gives for it.
---@param instructions sbx.Instruction[]
---@param args table<string, string>
---@param resolve fun(name: string): string
function dockerfile.replace_images(instructions, args, resolve)
  local values, stages, in_stage = {}, { scratch = true }, false
  local function replace(word)
    local name = expand(word, values)
    return (stages[name:lower()] or name:find("^%d+$")) and name or resolve(name)
  end
  for _, instruction in ipairs(instructions) do
    local flags, rest = dockerfile.split_flags(instruction)
    if instruction.keyword == "ARG" and not in_stage then
      for name, default in rest:gmatch("([^%s=]+)=?(%S*)") do
        values[name] = args[name] or expand(default, values)
      end
    elseif instruction.keyword == "FROM" then
      in_stage = true
      instruction.rest = flags .. rest:gsub("^%S+", replace)
      stages[rest:lower():match("%sas%s+(%S+)") or "scratch"] = true
    elseif instruction.keyword == "COPY" then
      instruction.rest = flags:gsub("%-%-from=(%S+)", function(source)
        return "--from=" .. replace(source)
      end) .. rest
    end
  end
  if not in_stage then
    errors.misuse("the Dockerfile has no FROM line")
  end
end

return dockerfile
