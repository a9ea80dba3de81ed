-- The command line as sbx-lua's own --help describes it, for the manual page and the completion.
local agents = require "sbx.agent"
local commands = require "sbx.cli.commands"
local core = require "sbx.core"
local sbx = require "sbx"
local scripts = require "sbx.suite.script"
local text = require "sbx.util.text"

---@class sbx.HelpFlag
---@field names string[]
---@field value? string what its value is called
---@field help string

---@class sbx.HelpGroup
---@field title string
---@field [integer] sbx.HelpFlag

---@class sbx.HelpPage
---@field name string
---@field usage string
---@field description string
---@field groups sbx.HelpGroup[]

local HELP_INDENT = 30

---@return string
local function help_of(...)
  local argv = { arg[-1], ... }
  table.insert(argv, "--help")
  local result = sbx.host.exec(argv)
  return result.ok and result.stdout or error(table.concat(argv, " ") .. ": " .. result.stderr)
end

---A flag's names are on the left, where a comma says that more follow. Its help is on the right.
---@param title string
---@param lines string
---@return sbx.HelpGroup
local function read_group(title, lines)
  local group, goes_on = { title = title }, false
  for indent, line in lines:gmatch "( *)([^\n]+)" do
    local left, right = "", line
    if #indent < HELP_INDENT then
      left, right = (line .. "  "):match "^(.-)  +(.-) *$"
      group[#group + 1] = not goes_on and { names = {}, help = "" } or nil
      goes_on = left:find ",$" ~= nil
    end
    local flag = group[#group]
    for name in (" " .. left):gmatch " (%-[%w-]+)" do
      table.insert(flag.names, name)
    end
    flag.value = left:match " ([^-]%S*)$" or flag.value
    flag.help = (flag.help .. " " .. right):match "^ *(.-) *$"
  end
  return group
end

---@param name string
---@param help string
---@return sbx.HelpPage
local function read_page(name, help)
  local usage, rest = help:match "^Usage: (.-)\n\n(.*)"
  local groups, prose = {}, {}
  for paragraph in (rest .. "\n\n"):gmatch "(.-)\n\n" do
    local title, lines = paragraph:match "^([^\n]+):\n( +%-.*)"
    if title then
      table.insert(groups, read_group(title, lines))
    else
      table.insert(prose, paragraph)
    end
  end
  return { name = name, usage = usage, description = table.concat(prose, "\n\n"), groups = groups }
end

---@param page sbx.HelpPage
---@param wanted fun(owner: string?): boolean given nil for the flags that every suite has
---@return sbx.HelpPage
local function with_groups(page, wanted)
  local groups = {}
  for _, group in ipairs(page.groups) do
    groups[#groups + 1] = wanted(group.title:match "^Options of (.*)") and group or nil
  end
  return { name = page.name, usage = page.usage, description = page.description, groups = groups }
end

---@param name string a suite's or an agent's
---@return sbx.HelpPage page with its own flags alone
local function own_page(name, ...)
  return with_groups(read_page(name, help_of(...)), function(owner)
    return owner == name
  end)
end

---@param names table<string, any>
---@param describe fun(name: string): sbx.HelpPage
---@return sbx.HelpPage[]
local function pages(names, describe)
  local list = {}
  for position, name in ipairs(text.sorted_keys(names)) do
    list[position] = describe(name)
  end
  return list
end

---A command that takes an action lists them in its description, and each has a page of its own.
---@return sbx.HelpPage[]
local function command_pages()
  local list = {}
  for _, name in ipairs(text.sorted_keys(commands.names())) do
    local page = read_page(name, help_of(name))
    table.insert(list, page)
    if page.usage:find " ACTION" then
      for action in page.description:gmatch "\n(%l+)[^\n]-  " do
        table.insert(list, read_page(name .. " " .. action, help_of(name, action)))
      end
      page.description = page.description:match "[^\n]*"
    end
  end
  return list
end

local suites = scripts.list(core.suite_folder)
local any_suite = text.sorted_keys(suites)[1]

return {
  overview = help_of(),
  built_in = with_groups(read_page(any_suite, help_of(any_suite)), function(owner)
    return owner == nil
  end),
  commands = command_pages(),
  suites = pages(suites, function(name)
    return own_page(name, name)
  end),
  agents = pages(agents.list(), function(name)
    return own_page(name, any_suite, "--agent", name)
  end),
}
