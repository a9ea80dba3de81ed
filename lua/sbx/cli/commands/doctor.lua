-- sbx-lua doctor: looks at what a run needs, changes nothing, and says how to mend what is amiss.
local flags = require "sbx.cli.flags"
local settings = require "sbx.run.settings"
local text = require "sbx.util.text"

---@class sbx.Finding
---@field level "ok"|"note"|"warn"|"FAIL" only a FAIL would stop a run
---@field subject string
---@field fact string
---@field mend? string for all but what is ok

---@alias sbx.Examination fun(given: table, report: fun(finding: sbx.Finding))

local COMMAND = {
  usage = "doctor [flags]",
  description = "Checks the engines, the limits that they can enforce, the disk, the settings and "
    .. "the endpoint, and changes nothing. Exits with 1 if it finds what would stop a run.",
  { "--engine NAME", "Only this engine; also SBX_ENGINE." },
  { "--registry HOST/PATH", "As for a run on kubernetes." },
  settings.BY_KEY.base_url,
  settings.BY_KEY.api_key_env,
  settings.BY_KEY.header,
  settings.BY_KEY.provider,
  { "--model NAME", "A model that it should serve.", repeats = true },
}

---@type sbx.Examination[]
local EXAMINATIONS = {
  (require "sbx.cli.doctor.engines"),
  (require "sbx.cli.doctor.folders"),
  (require "sbx.cli.doctor.settings"),
  (require "sbx.cli.doctor.endpoint"),
}

local LONGEST_LINE = 1000

---@type sbx.Command
return function(arguments)
  local given = flags.parse_command(COMMAND, arguments)
  if not given then
    return 0
  end
  local counts = { ok = 0, note = 0, warn = 0, FAIL = 0 }
  local function report(finding)
    counts[finding.level] = counts[finding.level] + 1
    print(
      ("%-4s  %-8s  %s"):format(
        finding.level,
        finding.subject,
        text.line(finding.fact, LONGEST_LINE)
      )
    )
    if finding.mend then
      print(("%16sMend: %s"):format("", text.line(finding.mend, LONGEST_LINE)))
    end
  end
  for _, examine in ipairs(EXAMINATIONS) do
    examine(given, report)
  end
  print(
    ("\n%s, %s."):format(text.count(counts.FAIL, "failure"), text.count(counts.warn, "warning"))
  )
  return counts.FAIL > 0 and 1 or 0
end
