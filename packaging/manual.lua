-- Prints the manual page, sbx-lua(1).
local interface = require "interface"
local sbx = require "sbx"

local SEE_ALSO = [[
The rest of the manual is in share/doc/sbx-lua, under the prefix where this is installed. Start
with README.md. docs/command-line.md covers the environment and sbx.config.lua.]]

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga" }

---@param words string
---@return string
local function escape(words)
  local escaped = words:gsub("[\\'`-]", ESCAPES):gsub("%f[^\n\0]%.", "\\&.")
  return (
    escaped:gsub("[\xC2-\xF4][\x80-\xBF]*", function(character)
      return ("\\[u%04X]"):format(utf8.codepoint(character))
    end)
  )
end

---@param words string
local function print_prose(words)
  for paragraph in (words .. "\n\n"):gmatch "%s*(%S.-)\n\n" do
    print(".PP\n" .. escape(paragraph))
  end
end

---@param usage string
local function print_usage(usage)
  print(".nf\n" .. escape(usage:gsub("\n +", "\n")) .. "\n.fi")
end

---@param flag sbx.HelpFlag
---@return string
local function item_of(flag)
  local value = flag.value and (" \\fI%s\\fR"):format(escape(flag.value)) or ""
  local names = escape(table.concat(flag.names, ", "))
  return (".TP\n\\fB%s\\fR%s\n%s"):format(names, value, escape(flag.help))
end

local built_in = {} ---@type table<string, true>

---Those that mean what they do for a suite are only named.
---@param page sbx.HelpPage
local function print_flags(page)
  local shared = {}
  for _, group in ipairs(page.groups) do
    for _, flag in ipairs(group) do
      if not built_in[item_of(flag)] then
        print(item_of(flag))
      else
        table.insert(shared, flag.names[#flag.names])
      end
    end
  end
  if #shared > 0 then
    print_prose(("As under FLAGS: %s."):format(table.concat(shared, ", ")))
  end
end

local synopsis, description = interface.overview:match "^Usage: (.-)\n\n(.*)"
print(('.TH SBX\\-LUA 1 "" "sbx\\-lua %s"\n.nh\n.ad l'):format(sbx.version))
print ".SH NAME\nsbx\\-lua \\- run coding agents in sandboxes and score their work"
print ".SH SYNOPSIS"
print_usage(synopsis)
print ".SH DESCRIPTION"
print_prose(description)

print ".SH FLAGS\nEvery suite has these."
for _, group in ipairs(interface.built_in.groups) do
  print(".SS " .. escape(group.title))
  for _, flag in ipairs(group) do
    print(item_of(flag))
    built_in[item_of(flag)] = true
  end
end

print ".SH COMMANDS"
for _, command in ipairs(interface.commands) do
  print(".SS " .. escape(command.name))
  print_usage(command.usage)
  print_prose(command.description)
  print_flags(command)
end

print ".SH SUITES"
for _, suite in ipairs(interface.suites) do
  print(".SS " .. escape(suite.name))
  print_prose(suite.description)
  print_flags(suite)
end

print ".SH FLAGS OF AGENTS"
for _, agent in ipairs(interface.agents) do
  if #agent.groups > 0 then
    print(".SS " .. escape("--agent " .. agent.name))
    print_flags(agent)
  end
end

print ".SH SEE ALSO"
print_prose(SEE_ALSO)
