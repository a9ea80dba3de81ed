-- Prints the completion for bash. It is made ahead, since asking a script for its flags runs it.
local interface = require "interface"
local sbx = require "sbx"

local arms = {}

---@param key string
---@param words string[]
local function offer(key, words)
  table.insert(arms, ("    '%s') printf %%s '%s' ;;"):format(key, table.concat(words, " ")))
end

---@param pages sbx.HelpPage[]
---@param into string[]
---@return string[] into
local function add_names(pages, into)
  for _, page in ipairs(pages) do
    table.insert(into, page.name)
  end
  return into
end

---@param flag sbx.HelpFlag
---@return string[]? choices where its help lists them, as "One of a, b." or "a, b or c; …"
local function choices_of(flag)
  if flag.names[1] == "--agent" then
    return add_names(interface.agents, {})
  end
  local listed = flag.help:match "One of ([%w, -]+)%." or flag.help:match "^(%l[%l, ]* or %l+)[;.,]"
  return listed and { (listed:gsub(",", ""):gsub(" or ", " ")) }
end

---@param scope string
---@param page sbx.HelpPage
local function offer_flags(scope, page)
  local names = {}
  for _, group in ipairs(page.groups) do
    for _, flag in ipairs(group) do
      for _, name in ipairs(flag.names) do
        table.insert(names, name)
        local choices = flag.value and choices_of(flag)
        if choices then
          offer(scope .. " " .. name, choices)
        end
      end
    end
  end
  offer(scope, names)
end

local suites, take_a_suite = add_names(interface.suites, {}), {}
local first_words = add_names(interface.commands, add_names(interface.suites, {}))
for flag in interface.overview:gmatch "sbx%-lua [%u|]* ?(%-%-%l+)" do
  table.insert(first_words, flag)
end
offer("first", first_words)
offer("suites", suites)
offer_flags("built-in", interface.built_in)
for _, command in ipairs(interface.commands) do
  offer_flags("command " .. command.name, command)
  take_a_suite[#take_a_suite + 1] = command.usage:find "^%S+ %S+ %[?SUITE" and command.name or nil
end
offer("take a suite", take_a_suite)
for _, suite in ipairs(interface.suites) do
  offer_flags("suite " .. suite.name, suite)
end
for _, agent in ipairs(interface.agents) do
  offer_flags("agent " .. agent.name, agent)
end

print(("_sbx_lua_words() {\n    case $1 in\n%s\n    esac\n}\n"):format(table.concat(arms, "\n")))
io.write(assert(sbx.fs.read(sbx.fs.beside "completion.bash")))
