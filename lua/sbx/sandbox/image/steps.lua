-- Lets the local engine use the steps of earlier builds. buildah finds a step by its history, which
-- holds the values of arguments, and which leaves out some of what decides the step's outcome.
local core = require "sbx.core"
local json = require "sbx.util.json"
local network = require "sbx.sandbox.image.network"
local stages = require "sbx.sandbox.image.stages"
local text = require "sbx.util.text"

local steps = {}

local SECRET_NAMES = { "AUTH", "CREDENTIAL", "KEY", "LOGIN", "PASS", "PWD", "SECRET", "TOKEN" }

---@param name string
---@param value string
---@return boolean
local function may_be_secret(name, value)
  for _, word in ipairs(SECRET_NAMES) do
    if name:upper():find(word) then
      return true
    end
  end
  if value:find "://" then
    return network.has_login(value)
  end
  -- A proxy is often given with no scheme. An image with a tag and a digest looks the same.
  return value:find "^[^%s:]+:%S+@" ~= nil and not value:find "@sha256:"
end

---Their instructions run unseen by us, and may declare an argument that carries a password.
---@param needed sbx.Stages
---@return boolean
local function has_triggers(needed)
  for _, stage in ipairs(needed) do
    local base = stage.references[1].image
    if base and json.get("string", json.decode(base.handle:config()), "OnBuild", 1) then
      return true
    end
  end
  for instruction in stages.instructions(needed) do
    if instruction.keyword == "ONBUILD" then
      return true
    end
  end
  return false
end

---Otherwise the image is built at once, as one layer with no history.
---@param needed sbx.Stages
---@param args table<string, string> the recipe's
---@return boolean
function steps.can_be_kept(needed, args)
  for name, value in pairs(args) do
    if may_be_secret(name, value) then
      return false
    end
  end
  return not has_triggers(needed)
end

---@param run sbx.Instruction
---@return boolean
local function mounts_files(run)
  for _, flag in ipairs(run.flags) do
    local is_empty = flag.value:find "type=cache" or flag.value:find "type=tmpfs"
    if flag.name == "mount" and (not is_empty or flag.value:lower():find "from=") then
      return true
    end
  end
  return false
end

---What decides the instruction's outcome, and is not in its history.
---@param instruction sbx.Instruction
---@param after sbx.BuildScope
---@param args table<string, string>
---@return string[]
local function unrecorded(instruction, after, args)
  if instruction.keyword == "RUN" then
    -- Nobody has hashed the files that it mounts, so it always runs.
    return mounts_files(instruction) and { core.uuid() } or {}
  end
  local facts = {}
  if instruction.keyword == "ARG" then
    table.insert(facts, instruction.rest)
    for _, name in ipairs(text.sorted_keys(after.values)) do
      table.insert(facts, name .. "=" .. after.values[name])
    end
  elseif instruction.keyword == "COPY" or instruction.keyword == "ADD" then
    for _, flag in ipairs(instruction.flags) do
      if flag.name ~= "from" then
        table.insert(facts, flag.text)
      end
    end
  end
  -- The host's settings are in no scope. Those that are named outside RUN have no password.
  for name in instruction.rest:gmatch "[%w_]+" do
    if args[name] then
      table.insert(facts, name .. "=" .. args[name])
    end
  end
  return facts
end

---Edits the Dockerfile so that a build in steps gives what a build at once would.
---@param file sbx.Dockerfile
---@param needed sbx.Stages evaluated
---@param args table<string, string> the recipe's, and those that the host lends
function steps.separate(file, needed, args)
  for _, stage in ipairs(needed) do
    local base = stage.references[1].image
    for position = 2, #stage.instructions do
      local instruction, following = stage.instructions[position], stage.instructions[position + 1]
      local facts = unrecorded(instruction, (following or stage).scope, args)
      -- Two bases can have the same layers and history, and differ in their user or variables.
      if position == 2 and base then
        table.insert(facts, base.id)
      end
      if facts[1] then
        file:insert_before(instruction, "LABEL sbx.step=" .. core.sha256(table.concat(facts, "\0")))
      end
      -- Only a step with a layer keeps the folder, and a COPY into it would make it root's.
      if instruction.keyword == "WORKDIR" and not (following and following.keyword == "RUN") then
        file:insert_after(instruction, "COPY --from=sbx-empty . /")
      end
    end
  end
end

return steps
