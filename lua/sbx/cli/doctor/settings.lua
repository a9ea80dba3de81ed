-- What changes a run without being on its command line.
local config_file = require "sbx.cli.config"
local errors = require "sbx.util.errors"
local fs = require "sbx.host.fs"
local limits = require "sbx.sandbox.limits"

---@param report fun(finding: sbx.Finding)
local function examine_file(report)
  local _, problem = errors.returning(errors.of_usage, config_file.load)
  if problem then
    local mend = ("correct %s, or move it away"):format(config_file.NAME)
    report { level = "FAIL", subject = "settings", fact = problem, mend = mend }
  elseif fs.kind(config_file.NAME) then
    report { level = "ok", subject = "settings", fact = config_file.NAME .. " is valid" }
  end
end

---@type sbx.Examination
return function(_, report)
  examine_file(report)
  for _, name in ipairs(limits.NAMES) do
    local variable = limits.variable(name)
    local value, problem = errors.returning(errors.of_usage, function()
      return limits.in_environment(name)
    end)
    if problem then
      report {
        level = "FAIL",
        subject = "settings",
        fact = problem,
        mend = "correct it, or unset it",
      }
    elseif value then
      local fact = ("%s makes every suite's %s limit %s"):format(
        variable,
        name,
        limits.show(name, value)
      )
      report {
        level = "note",
        subject = "settings",
        fact = fact,
        mend = "unset it, if that is not meant",
      }
    end
  end
end
