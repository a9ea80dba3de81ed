-- The commands of sbx-lua other than running a suite. Each is loaded only when it is named.
local commands = {}

---Returns the exit status.
---@alias sbx.Command fun(arguments: string[], program: string): integer

---How each is called, and what it does.
local LIST = {
  { "new NAME", "write a small suite to start from" },
  { "check SUITE [flags]", "prove that references score 1, and doing nothing 0" },
  { "shell SUITE --task ID", "do a task yourself, in the agent's sandbox" },
  { "shell RUN --task ID", "look around in a state that --keep-failed kept" },
  { "report RUN...", "score and compare runs" },
  { "regrade RUN", "grade a run's submissions again" },
  { "remote ACTION", "run on Kubernetes or Daytona, detached" },
  { "ps", "list runs, sandboxes and images" },
  { "clean", "remove what dead runs left" },
  { "doctor", "check this machine and the endpoint" },
}

---@return table<string, true>
function commands.names()
  local names = {}
  for _, entry in ipairs(LIST) do
    names[entry[1]:match "%a+"] = true
  end
  return names
end

---@param name string
---@return sbx.Command?
function commands.find(name)
  return commands.names()[name] and require("sbx.cli.commands." .. name) or nil
end

---@return string lines for the usage message
function commands.help()
  local lines = {}
  for position, entry in ipairs(LIST) do
    lines[position] = ("       sbx-lua %-22s %s"):format(entry[1], entry[2])
  end
  return table.concat(lines, "\n")
end

return commands
