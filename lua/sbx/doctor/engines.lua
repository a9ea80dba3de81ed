-- Which engines work, which of them a run would use, and the limits that each can enforce.
local check = require "sbx.check"
local core = require "sbx.core"
local disk = require "sbx.doctor.disk"
local errors = require "sbx.errors"
local text = require "sbx.text"
local units = require "sbx.units"

local MENDS = {
  docker = "start Docker or Podman, or name one in DOCKER_HOST; --engine local needs neither",
  ["local"] = "remove that cause (the packages are bubblewrap, buildah and uidmap), or use Docker",
}

---Opens an engine as a run would, but leaves alone what dead runs left there.
---@param name string
---@param allow_unenforced boolean
---@return sbx.core.EngineFacts?, string? problem
local function probe(name, allow_unenforced)
  return errors.returning(function(failure)
    return failure.code ~= "cancelled"
  end, function()
    local options = { name = name, allow_unenforced = allow_unenforced, sweeps_nothing = true }
    local engine <close> = errors.must(core.engine(options))
    return engine:describe()
  end)
end

---@param facts sbx.core.EngineFacts
---@param is_used boolean
---@return sbx.Finding
local function judge_limits(facts, is_used)
  if #facts.unenforced == 0 then
    local fact = facts.name .. " enforces the pids, memory and CPU limits"
    return { level = "ok", subject = "limits", fact = fact }
  end
  local _, refusal = probe(facts.name, false)
  local stops_runs = is_used and os.getenv "SBX_ALLOW_UNENFORCED" ~= "1"
  return {
    level = stops_runs and "FAIL" or "warn",
    subject = "limits",
    fact = ("%s cannot enforce: %s"):format(facts.name, table.concat(facts.unenforced, ", ")),
    mend = refusal and refusal:match " limit; (.*)" or refusal,
  }
end

---@param facts sbx.core.EngineFacts
---@param is_used boolean
---@param report fun(finding: sbx.Finding)
local function describe(facts, is_used, report)
  local fact = ("%s (%s) at %s, with %s and %s%s"):format(
    facts.name,
    facts.version,
    facts.address,
    text.count(facts.cpus, "core"),
    units.show_size(facts.memory),
    is_used and "; runs use this one" or ""
  )
  report { level = "ok", subject = "engine", fact = fact }
  report(judge_limits(facts, is_used))
  if facts.storage ~= "" then
    report(disk.examine {
      path = facts.storage,
      holds = facts.name .. "'s images and sandboxes",
      wanted = disk.FOR_A_SANDBOX,
      mend = "drop images with sbx-lua clean --images",
    })
  end
end

---@type sbx.Examination
return function(given, report)
  local named = given.engine or check.name(os.getenv "SBX_ENGINE") or "auto"
  check.value(
    named,
    check.one_of { "auto", table.unpack(text.sorted_keys(MENDS)) },
    "the engine",
    errors.usage
  )
  local automatic = named == "auto" and probe(named, true) or nil
  local used = automatic and automatic.name or named
  for _, name in ipairs(named == "auto" and text.sorted_keys(MENDS) or { named }) do
    local facts, problem = automatic, nil
    if not automatic or name ~= used then
      facts, problem = probe(name, true)
    end
    if facts then
      describe(facts, name == used, report)
    else
      local fact = ("%s: %s"):format(name, problem)
      report {
        level = automatic and "note" or "FAIL",
        subject = "engine",
        fact = fact,
        mend = MENDS[name],
      }
    end
  end
end
