-- The platforms that --on can name, and their flags.
local errors = require "sbx.util.errors"
local provider = require "sbx.remote.provider"
local settings = require "sbx.run.settings"
local validate = require "sbx.util.validate"

local platforms = {}

local NAME = validate.one_of(provider.NAMES)
local CHOICES = table.concat(provider.NAMES, " or ")

---@param name string
---@return sbx.Platform
local function find(name)
  return (require("sbx.remote." .. name))
end

---The flags of every action.
---@return sbx.Flag[]
function platforms.flags()
  local all = { { "--on PLATFORM", CHOICES .. "; also SBX_REMOTE.", NAME } }
  for _, name in ipairs(provider.NAMES) do
    for _, flag in ipairs(find(name).FLAGS) do
      local help = ("On %s: %s"):format(name, flag[2]:gsub("^%u%f[%l ]", string.lower))
      table.insert(all, setmetatable({ flag[1], help, flag[3] }, { __index = flag }))
    end
  end
  return all
end

---@param given table the parsed flags
---@return sbx.Platform
function platforms.choose(given)
  local chosen = given.on
    or validate.name(os.getenv "SBX_REMOTE")
    or errors.usage("say where, with --on %s, or in SBX_REMOTE", CHOICES)
  validate.value(chosen, NAME, "SBX_REMOTE", errors.usage)
  for _, name in ipairs(provider.NAMES) do
    for _, flag in ipairs(name ~= chosen and find(name).FLAGS or {}) do
      local key, long = settings.parts_of(flag)
      if not flag.repeats and given[key] ~= flag.default or flag.repeats and given[key][1] then
        errors.usage("%s is for %s, and this is on %s", long, name, chosen)
      end
    end
  end
  return find(chosen)
end

---@param given table the parsed flags
---@return sbx.Provider
function platforms.open(given)
  return platforms.choose(given).open(given)
end

return platforms
