-- A trajectory, as parts for a person to read.
local json = require "sbx.util.json"

local conversation = {}

---A message in ATIF is a text, or a list of texts and pictures.
---@param content any
---@return string
local function text_of(content)
  local pieces = {}
  for position, piece in ipairs(json.get("table", content) or {}) do
    pieces[position] = json.get("string", piece, "text") or json.encode(piece)
  end
  return json.get("string", content) or table.concat(pieces, "\n")
end

---A lone argument, such as a command, reads best bare.
---@param call any
---@return string
local function arguments_of(call)
  local arguments, lines = json.get("table", call, "arguments") or {}, {}
  for name, value in pairs(arguments) do
    local shown = type(value) == "string" and value or json.encode(value)
    lines[#lines + 1] = next(arguments, (next(arguments))) and name .. ": " .. shown or shown
  end
  table.sort(lines)
  return json.get("string", call, "extra", "unparsed_arguments") or table.concat(lines, "\n")
end

---@param trajectory any as ATIF has it
---@return sbx.Part[]
function conversation.parts(trajectory)
  local parts = {}
  for number, step in ipairs(json.get("table", trajectory, "steps") or {}) do
    local function add(kind, label, said)
      local title = ("step %d: %s"):format(number, label)
      parts[#parts + 1] = said ~= "" and { kind = kind, title = title, text = said } or nil
    end
    local source = json.get("string", step, "source") or "unknown"
    add("reasoning", "reasoning", json.get("string", step, "reasoning_content") or "")
    local message = text_of(json.get("table", step) and step.message)
    add(source == "agent" and "reply" or "prompt", source, message)
    for _, call in ipairs(json.get("table", step, "tool_calls") or {}) do
      local name = json.get("string", call, "function_name") or "a tool"
      add("call", "calls " .. name, (arguments_of(call):gsub("^$", "(no arguments)")))
    end
    for _, result in ipairs(json.get("table", step, "observation", "results") or {}) do
      add("output", "output", text_of(json.get("table", result) and result.content))
    end
  end
  return parts
end

return conversation
