-- What a Dockerfile's instructions mean together: its stages, their bases, and their variables.
local core = require "sbx.core"
local errors = require "sbx.util.errors"
local json = require "sbx.util.json"
local tables = require "sbx.util.tables"
local words = require "sbx.sandbox.image.words"

local stages = {}

---A place where FROM, COPY --from or RUN --mount names an image or a stage.
---@class sbx.Reference
---@field instruction sbx.Instruction
---@field word sbx.Word
---@field before string what the word has before the name
---@field after string
---@field name string
---@field stage? sbx.Stage
---@field image? sbx.Image once it is resolved

---@class sbx.Stage
---@field name? string in lower case
---@field instructions sbx.Instruction[] FROM first
---@field references sbx.Reference[] FROM's first
---@field is_needed? boolean by the last one
---@field scope sbx.BuildScope at its end, once it has been evaluated

---@class sbx.BuildScope
---@field values table<string, string> of ARG and ENV alike
---@field env table<string, string> of ENV alone
---@field shell? string[] unless it is the default
---@field user? string
---@field volumes table<string, "inherited"|"declared">

---@class sbx.Stages
---@field globals table<string, string> the values of the arguments before the first FROM
---@field [integer] sbx.Stage those that the image needs

local ARCHITECTURES = { x86_64 = "amd64", aarch64 = "arm64" }
local ARCHITECTURE = ARCHITECTURES[core.machine()] or core.machine()
local DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

---The arguments that BuildKit defines by itself. The guest runs in every image, so an engine's
---platform is always this program's.
---@type table<string, string>
stages.AUTOMATIC = {}
for _, side in ipairs { "BUILD", "TARGET" } do
  stages.AUTOMATIC[side .. "PLATFORM"] = "linux/" .. ARCHITECTURE
  stages.AUTOMATIC[side .. "OS"] = "linux"
  stages.AUTOMATIC[side .. "ARCH"] = ARCHITECTURE
  stages.AUTOMATIC[side .. "VARIANT"] = ""
end

---@param file sbx.Dockerfile
---@return boolean
function stages.uses_automatic(file)
  for name in pairs(stages.AUTOMATIC) do
    if file.source:find(name, 1, true) then
      return true
    end
  end
  return false
end

---@param word sbx.Word NAME or NAME=VALUE
---@return string name
---@return string? value as it is written
local function assignment(word)
  return word.text:match "^[^=]*", word.text:match "=(.*)"
end

---@param instruction sbx.Instruction
---@return sbx.Reference[]
local function references_in(instruction)
  local found = {}
  local function add(word, before, name, after)
    local reference = { word = word, before = before, name = name, after = after }
    reference.instruction = instruction
    table.insert(found, reference)
  end
  if instruction.keyword == "FROM" then
    add(instruction.words[1], "", instruction.words[1].text, "")
  end
  for _, flag in ipairs(instruction.flags) do
    local start, name, rest = ("," .. flag.value):match "^(.-,)[Ff][Rr][Oo][Mm]=([^,]+)(.*)"
    if instruction.keyword == "COPY" and flag.name == "from" and flag.value ~= "" then
      add(flag, "--from=", flag.value, "")
    elseif instruction.keyword == "RUN" and flag.name == "mount" and name then
      local quote = flag.value:find "%s" and '"' or ""
      add(flag, ("--mount=%s%sfrom="):format(quote, start:sub(2)), name, rest .. quote)
    end
  end
  return found
end

---@param file sbx.Dockerfile
---@param from sbx.Instruction
---@return sbx.Stage
local function new_stage(file, from)
  local given = from.words
  if #given ~= 1 and (#given ~= 3 or given[2].text:upper() ~= "AS") then
    file:refuse(from, "FROM takes an image, which AS and a name may follow")
  end
  return { name = given[3] and given[3].text:lower(), instructions = {}, references = {} }
end

---@param file sbx.Dockerfile
---@param args table<string, string>
---@return sbx.Stage[] all
---@return table<string, string> globals
local function divide(file, args)
  local all, globals = {}, {}
  for name, value in pairs(stages.AUTOMATIC) do
    globals[name] = args[name] or value
  end
  for _, instruction in ipairs(file.instructions) do
    if instruction.keyword == "FROM" then
      table.insert(all, new_stage(file, instruction))
    end
    if all[1] then
      table.insert(all[#all].instructions, instruction)
    elseif instruction.keyword == "ARG" then
      for _, word in ipairs(instruction.words) do
        local name, default = assignment(word)
        globals[name] = args[name]
          or default and file:expand(instruction, default, globals)
          or globals[name]
      end
    end
  end
  if not all[1] then
    errors.misuse("%s has no FROM line", file.title)
  end
  return all, globals
end

---FROM sees only the stages before it, and takes any other name for an image's.
---@param file sbx.Dockerfile
---@param all sbx.Stage[]
---@param own integer the position of the stage that has the reference
---@param reference sbx.Reference
---@return sbx.Stage?
local function stage_named(file, all, own, reference)
  local is_from, name = reference.instruction.keyword == "FROM", reference.name
  local found = not is_from and name:find "^%d+$" and tonumber(name) + 1
  for position = 1, is_from and own - 1 or #all do
    if all[position].name == name:lower() then
      found = position
    end
  end
  if found and found >= own then
    file:refuse(reference.instruction, "the stage %s must come before the one that uses it", name)
  end
  return all[found]
end

---@param file sbx.Dockerfile
---@param all sbx.Stage[]
---@param position integer
---@param globals table<string, string>
local function link(file, all, position, globals)
  for _, instruction in ipairs(all[position].instructions) do
    for _, reference in ipairs(references_in(instruction)) do
      local written = reference.name
      reference.name = file:expand(instruction, written, globals)
      if reference.name == "" then
        file:refuse(instruction, "%s names no image; give its ARG a value in args", written)
      end
      reference.stage = stage_named(file, all, position, reference)
      if reference.stage then
        reference.stage.is_needed = true
      end
      table.insert(all[position].references, reference)
    end
  end
end

---BuildKit neither pulls nor builds such a stage. It keeps its place, which numbers the others.
---@param file sbx.Dockerfile
---@param stage sbx.Stage
local function leave_out(file, stage)
  file:insert_before(stage.instructions[1], "FROM scratch\nLABEL unused=stage")
  for _, instruction in ipairs(stage.instructions) do
    file:remove(instruction)
  end
end

---@param file sbx.Dockerfile
---@param stage sbx.Stage
---@param resolve fun(name: string): sbx.Image
local function substitute(file, stage, resolve)
  if stage.name then
    -- buildah minds its case.
    file:replace(stage.instructions[1], stage.instructions[1].words[3], stage.name)
  end
  for _, reference in ipairs(stage.references) do
    local name = reference.name
    if reference.stage then
      name = name:match "^%d+$" or assert(reference.stage.name)
    elseif name ~= "scratch" then
      reference.image = resolve(name)
      name = reference.image.name
    end
    file:replace(reference.instruction, reference.word, reference.before .. name .. reference.after)
  end
end

---Finds the stages that the image needs, and puts what `resolve` gives in place of their bases.
---@param file sbx.Dockerfile
---@param args table<string, string>
---@param resolve fun(name: string): sbx.Image
---@return sbx.Stages
function stages.resolve(file, args, resolve)
  local all, globals = divide(file, args)
  local needed = { globals = globals } ---@type sbx.Stages
  all[#all].is_needed = true
  for position = #all, 1, -1 do
    if all[position].is_needed then
      link(file, all, position, globals)
      table.insert(needed, 1, all[position])
    else
      leave_out(file, all[position])
    end
  end
  for _, stage in ipairs(needed) do
    substitute(file, stage, resolve)
  end
  return needed
end

---@param needed sbx.Stages
---@return fun(): sbx.Instruction?
function stages.instructions(needed)
  local all, position = {}, 0
  for _, stage in ipairs(needed) do
    table.move(stage.instructions, 1, #stage.instructions, #all + 1, all)
  end
  return function()
    position = position + 1
    return all[position]
  end
end

---@param base sbx.Reference
---@return sbx.BuildScope
local function first_scope(base)
  if base.stage then
    return base.stage.scope
  end
  local config = base.image and json.decode(base.image.handle:config())
  local scope = { env = { PATH = DEFAULT_PATH }, volumes = {} }
  for _, setting in ipairs(json.get("table", config, "Env") or {}) do
    local name, value = setting:match "^([^=]*)=?(.*)"
    scope.env[name] = value
  end
  scope.values = scope.env
  for path in pairs(json.get("table", config, "Volumes") or {}) do
    scope.volumes[path] = "inherited"
  end
  scope.user = json.get("string", config, "User")
  scope.shell = json.get("string", config, "Shell", 1) and json.get("table", config, "Shell")
  return scope
end

---@param file sbx.Dockerfile
---@param instruction sbx.Instruction
---@param args table<string, string>
---@param globals table<string, string>
---@return sbx.BuildScope after it
local function next_scope(file, instruction, args, globals)
  local before, keyword = instruction.scope, instruction.keyword
  -- A word that cannot be expanded is for the builder to refuse.
  local function expand(word, visible)
    return word and words.expand(word, file.escape, visible)
  end
  if keyword == "SHELL" then
    return tables.merge(before, { shell = instruction.argv })
  elseif keyword == "USER" then
    return tables.merge(before, { user = expand(instruction.rest, before.values) })
  elseif keyword == "VOLUME" then
    local volumes = tables.merge(before.volumes)
    for position, word in ipairs(instruction.argv or instruction.words) do
      local path = instruction.argv and word or instruction.words[position].text
      volumes[expand(path, before.values) or path] = "declared"
    end
    return tables.merge(before, { volumes = volumes })
  elseif keyword ~= "ARG" and keyword ~= "ENV" then
    return before
  end
  local values, env = tables.merge(before.values), tables.merge(before.env)
  for _, word in ipairs(instruction.words) do
    local name, value = assignment(word)
    if keyword == "ARG" then
      values[name] = args[name] or expand(value, values) or globals[name] or values[name]
    else
      values[name] = expand(value or instruction.rest:match "%s+(.*)", before.values)
      env[name] = values[name]
      if not value then
        break
      end
    end
  end
  return tables.merge(before, { values = values, env = env })
end

---Gives each instruction and each stage its scope.
---@param file sbx.Dockerfile
---@param needed sbx.Stages
---@param args table<string, string>
function stages.evaluate(file, needed, args)
  for _, stage in ipairs(needed) do
    stage.scope = first_scope(stage.references[1])
    for _, instruction in ipairs(stage.instructions) do
      instruction.scope = stage.scope
      stage.scope = next_scope(file, instruction, args, needed.globals)
    end
  end
end

return stages
