-- Which engines work, which of them a run would use, and the limits that each can enforce.
local core = require "sbx.core"
local disk = require "sbx.cli.doctor.disk"
local errors = require "sbx.util.errors"
local text = require "sbx.util.text"
local units = require "sbx.util.units"
local validate = require "sbx.util.validate"

local AUTOMATIC = { "docker", "local" }

local MENDS = {
  kubernetes = "see that `kubectl get pods` works, and that you can push to --registry",
  docker = "start Docker or Podman, or name one in DOCKER_HOST; --engine local needs neither",
  ["local"] = "remove that cause (the packages are bubblewrap, buildah and uidmap), or use Docker",
}

---Opens an engine as a run would, but leaves alone what dead runs left there.
---@param name string
---@param allow_unenforced boolean
---@param registry? string
---@return sbx.core.EngineFacts?, string? problem
local function probe(name, allow_unenforced, registry)
  return errors.returning(function(failure)
    return failure.code ~= "cancelled"
  end, function()
    local options = {
      name = name,
      registry = registry,
      allow_unenforced = allow_unenforced,
      sweeps_nothing = true,
    }
    local engine <close> = errors.must(core.engine(options))
    return engine:describe()
  end)
end

---@param facts sbx.core.EngineFacts
---@param is_used boolean
---@param registry? string
---@return sbx.Finding
local function judge_limits(facts, is_used, registry)
  if #facts.unenforced == 0 then
    local fact = facts.name .. " enforces the pids, memory and CPU limits"
    return { level = "ok", subject = "limits", fact = fact }
  end
  local _, refusal = probe(facts.name, false, registry)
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
---@param registry? string
---@param report fun(finding: sbx.Finding)
local function describe(facts, is_used, registry, report)
  local size = (", with %s and %s"):format(
    text.count(facts.cpus, "core"),
    units.show_size(facts.memory)
  )
  local fact = ("%s (%s) at %s%s%s"):format(
    facts.name,
    facts.version,
    facts.address,
    facts.cpus > 0 and size or "",
    is_used and "; runs use this one" or ""
  )
  report { level = "ok", subject = "engine", fact = fact }
  report(judge_limits(facts, is_used, registry))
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
  local named = given.engine or validate.name(os.getenv "SBX_ENGINE") or "auto"
  validate.value(
    named,
    validate.one_of { "auto", table.unpack(text.sorted_keys(MENDS)) },
    "the engine",
    errors.usage
  )
  local automatic = named == "auto" and probe(named, true) or nil
  local used = automatic and automatic.name or named
  for _, name in ipairs(named == "auto" and AUTOMATIC or { named }) do
    local facts, problem = automatic, nil
    if not automatic or name ~= used then
      facts, problem = probe(name, true, given.registry)
    end
    if facts then
      describe(facts, name == used, given.registry, report)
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
