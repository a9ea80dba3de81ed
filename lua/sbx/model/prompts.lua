-- prompt.json: each distinct system prompt and set of tools that a trial's requests have had.
local core = require "sbx.core"
local json = require "sbx.util.json"

---@class sbx.Prompt
---@field system string
---@field tools table[] as they were sent

---@alias sbx.PromptHashes { system_hash: string, tools_hash: string }

---@class sbx.Prompts
---@field main? sbx.PromptHashes of the first with tools, or else of the first
---@field private write fun(text: string)
---@field private kept table[] the main one first
---@field private seen table<string, true>
---@field private room integer
---@field private last? sbx.Prompt
local Prompts = {}
Prompts.__index = Prompts

local MOST_PROMPTS = 50
local ROOM = 4 << 20

---@param write fun(text: string)
---@return sbx.Prompts
function Prompts.new(write)
  return setmetatable({ write = write, kept = {}, seen = {}, room = ROOM }, Prompts)
end

---@param prompt sbx.Prompt
---@param step integer the model call that has it
function Prompts:add(prompt, step)
  if prompt == self.last or self.room < 0 then
    return
  end
  local kept, tools = self.kept, json.encode(prompt.tools)
  local hashes = { system_hash = core.sha256(prompt.system), tools_hash = core.sha256(tools) }
  self.last = prompt
  if self.seen[hashes.system_hash .. hashes.tools_hash] then
    return
  end
  self.seen[hashes.system_hash .. hashes.tools_hash] = true

  -- An agent's first request may only ask for a title.
  local is_main = not kept[1] or prompt.tools[1] ~= nil and kept[1].tools[1] == nil
  local entry = { system = prompt.system, tools = prompt.tools, first_call = step }
  entry.system_hash, entry.tools_hash = hashes.system_hash, hashes.tools_hash
  table.insert(kept, is_main and 1 or #kept + 1, entry)
  self.main = is_main and hashes or self.main
  self.room = #kept < MOST_PROMPTS and self.room - #prompt.system - #tools or -1

  local document = { others = json.array(table.move(kept, 2, #kept, 1, {})) }
  document.is_full = self.room < 0 or nil
  for field, value in pairs(kept[1]) do
    document[field] = value
  end
  self.write(json.encode(document, { pretty = true }) .. "\n")
end

return Prompts
