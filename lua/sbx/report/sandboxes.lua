-- What held in a trial's sandboxes, where that is not what run.json would lead one to expect.
local json = require "sbx.util.json"
local limits = require "sbx.sandbox.limits"
local text = require "sbx.util.text"

local sandboxes = {}

local LIST_SHOWN = 2000

---Results from before sandboxes were recorded have none.
---@param slot sbx.Slot
---@return any[]
local function entries_of(slot)
  return json.get("table", slot.result, "sandboxes") or {}
end

---@param list any
---@return string
local function show_list(list)
  local words = {}
  for position, word in ipairs(json.get("table", list) or {}) do
    words[position] = tostring(word)
  end
  return text.line(table.concat(words, " "), LIST_SHOWN)
end

---@param network any
---@return string
local function show_network(network)
  if network == true then
    return "on"
  elseif json.get("string", network, "allow", 1) then
    return "allows " .. show_list(network.allow)
  end
  return "off"
end

---@param slot sbx.Slot
---@param name string
---@param held any
---@return string? difference from the run's limit
local function other_limit(slot, name, held)
  local usual = json.get("number", slot.run.record, "limits", name)
  if type(held) == "number" and usual and held ~= usual then
    return ("%s (the run's is %s)"):format(limits.show(name, held), limits.show(name, usual))
  end
end

---@param slot sbx.Slot
---@param entry any
---@param add fun(name: string, value?: string)
local function add_facts_of_entry(slot, entry, add)
  local title, service = json.get("string", entry, "role"), json.get("string", entry, "service")
  title = text.line(service and "service " .. service or title or "sandbox", 100)
  for _, name in ipairs(limits.NAMES) do
    local held = json.get("number", entry, "limits", name)
    add(("%s %s limit"):format(title, name), other_limit(slot, name, held))
  end
  local capabilities = json.get("string", entry, "capabilities")
  if capabilities ~= "none" then
    add(title .. " capabilities", capabilities)
  end
  local networks = { show_network(json.get("table", entry) and entry.network) }
  for _, later in ipairs(json.get("table", entry, "later_networks") or {}) do
    table.insert(networks, show_network(later))
  end
  if networks[1] ~= "off" or networks[2] then
    add(title .. " network", table.concat(networks, "; then "))
  end
  if json.get("table", entry, "refused") then
    add(title .. " was refused", show_list(entry.refused))
  end
  if json.get("table", entry, "unreachable") then
    add(title .. " could not reach", show_list(entry.unreachable))
  end
  add(title .. " entry point", json.get("string", entry, "entrypoint_failure"))
end

---@param slot sbx.Slot
---@param add fun(name: string, value?: string) ignores a fact without a value
function sandboxes.add_facts(slot, add)
  add("time limit", other_limit(slot, "time", json.get("number", slot.result, "time_limit")))
  for _, entry in ipairs(entries_of(slot)) do
    add_facts_of_entry(slot, entry, add)
  end
end

---@type { [1]: string, [2]: fun(slot: sbx.Slot, entry: any): any }[]
local WARNINGS = {
  {
    "in %s the suite gave a sandbox limits of its own, in place of those that you set",
    function(slot, entry)
      for name, origin in pairs(slot.run.record.limit_origins) do
        local held = json.get("number", entry, "limits", name)
        if limits.is_users(origin) and other_limit(slot, name, held) then
          return true
        end
      end
    end,
  },
  {
    "in %s a sandbox had an open network",
    function(_, entry)
      return json.get("boolean", entry, "network")
    end,
  },
  {
    "in %s that did not pass a sandbox was refused a host; see network.log",
    function(slot, entry)
      return slot.result.outcome ~= "pass" and json.get("table", entry, "refused")
    end,
  },
  {
    "in %s that did not pass the host could not reach an allowed server; see network.log",
    function(slot, entry)
      return slot.result.outcome ~= "pass" and json.get("table", entry, "unreachable")
    end,
  },
  {
    "in %s that did not pass an entry point had failed; see entrypoint.log",
    function(slot, entry)
      return slot.result.outcome ~= "pass" and json.get("string", entry, "entrypoint_failure")
    end,
  },
}

---@param slots sbx.Slot[]
---@return string[]
function sandboxes.warnings(slots)
  local found = {}
  for _, warning in ipairs(WARNINGS) do
    local count = 0
    for _, slot in ipairs(slots) do
      for _, entry in ipairs(entries_of(slot)) do
        if warning[2](slot, entry) then
          count = count + 1
          break
        end
      end
    end
    if count > 0 then
      table.insert(found, warning[1]:format(text.count(count, "trial")))
    end
  end
  return found
end

return sandboxes
