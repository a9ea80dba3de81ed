-- Checks what requires what. Usage, from the project's root: lua5.4 scripts/imports.lua FILE...
-- A folder of lua/sbx may require only those before it here, and no modules may form a circle.
local LAYERS = {
  "util",
  "host",
  "sandbox",
  "data",
  "model",
  "suite",
  "agent",
  "trial",
  "results",
  "run",
  "report",
  "remote",
  "cli",
}

local RANK = { core = 0 }
for rank, layer in ipairs(LAYERS) do
  RANK[layer] = rank
end

local faults, imports_of = {}, {}

---@param path string
---@return string[] modules
local function imports_in(path)
  local file <close> = assert(io.open(path))
  local found = {}
  for line in file:lines() do
    for module in line:gsub("%-%-.*", ""):gmatch "require%s*%(?%s*[\"'](sbx%.[%w_.]+)" do
      table.insert(found, module)
    end
  end
  return found
end

---@param path string
---@param name string its path within lua/sbx, without ".lua"
local function check_runtime(path, name)
  local layer, imports = name:match "^([^/]+)/", imports_in(path)
  imports_of["sbx." .. name:gsub("/init$", ""):gsub("/", ".")] = imports
  if name ~= "init" and not RANK[layer] then
    table.insert(faults, path .. " is in none of the layers")
    return
  end
  for _, module in ipairs(layer and imports or {}) do
    if (RANK[module:match "^sbx%.([^.]+)"] or math.huge) > RANK[layer] then
      table.insert(faults, ("%s requires %s, which is in a later layer"):format(path, module))
    end
  end
end

local is_open, is_done = {}, {}

---@param module string
local function check_circles(module)
  if is_open[module] then
    table.insert(faults, module .. " requires itself, through other modules")
  elseif not is_done[module] then
    is_open[module] = true
    for _, imported in ipairs(imports_of[module] or {}) do
      check_circles(imported)
    end
    is_open[module], is_done[module] = nil, true
  end
end

for _, path in ipairs(arg) do
  local name = path:match "^lua/sbx/(.*)%.lua$"
  if name then
    check_runtime(path, name)
  elseif path:find "^suites/" or path:find "^agents/" or path:find "^examples/" then
    for _, module in ipairs(imports_in(path)) do
      table.insert(faults, ('%s requires %s, and may use only "sbx"'):format(path, module))
    end
  end
end
for module in pairs(imports_of) do
  check_circles(module)
end
for _, fault in ipairs(faults) do
  io.stderr:write(fault, "\n")
end
os.exit(#faults == 0)
