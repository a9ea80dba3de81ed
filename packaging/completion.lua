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

local suites = add_names(interface.suites, {})
local first_words, actions = add_names(interface.suites, {}), {}
for _, command in ipairs(interface.commands) do
  local name, action = command.name:match "^(%S+) ?(.*)"
  actions[name] = actions[name] or {}
  table.insert(action == "" and first_words or actions[name], action == "" and name or action)
end
for flag in interface.overview:gmatch "sbx%-lua [%u|]* ?(%-%-%l+)" do
  table.insert(first_words, flag)
end
offer("first", first_words)
offer_flags("built-in", interface.built_in)
for _, command in ipairs(interface.commands) do
  offer_flags("command " .. command.name, command)
  if command.usage:find "^[%l -]+ %[?SUITE" then
    offer("after " .. command.name, suites)
  elseif command.usage:find " ACTION" then
    offer("after " .. command.name, actions[command.name])
  end
end
for _, suite in ipairs(interface.suites) do
  offer_flags("suite " .. suite.name, suite)
end
for _, agent in ipairs(interface.agents) do
  offer_flags("agent " .. agent.name, agent)
end

print(("_sbx_lua_words() {\n    case $1 in\n%s\n    esac\n}\n"):format(table.concat(arms, "\n")))
io.write(assert(sbx.fs.read(sbx.fs.beside "completion.bash")))
