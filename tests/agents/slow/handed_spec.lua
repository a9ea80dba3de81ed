-- The real agents on a Harbor task that gives them a user, skills and an MCP server.
local model = require "support.model"
local support = require "support"
local tasks = require "suites.harbor.tasks"
local trials = require "agents.trials"

local SERVER = [[
$| = 1;
while (<STDIN>) {
  my ($id) = /"id":\s*(\d+|"[^"]*")/ or next;
  my ($version) = /"protocolVersion":\s*("[^"]*")/;
  my $result = /"initialize"/
    ? qq({"protocolVersion":$version,"capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}})
    : /"tools\/list"/ ? '{"tools":[{"name":"count_zebras","description":"Counts.","inputSchema":{"type":"object","properties":{}}}]}'
    : undef;
  my $answer = $result ? qq("result":$result) : '"error":{"code":-32601,"message":"No such method."}';
  print qq({"jsonrpc":"2.0","id":$id,$answer}\n);
}]]

local MCP = 'mcp_servers = [{ name = "zoo", transport = "stdio", command = "perl", args = ["/given/server.pl"] }]\n'

describe("what a task hands over", function()
  for agent, takes_mcp in pairs { ["claude-code"] = true, codex = true, opencode = true, pi = false } do
    it("reaches the model through " .. agent, function()
      local task = {
        ["environment/Dockerfile"] = ("FROM %s\nRUN useradd -m worker\nCOPY . /given\nWORKDIR /tmp\n"):format(support.BASE.from),
        ["environment/server.pl"] = SERVER,
        ["environment/skills/feed-giraffes/SKILL.md"] = "---\nname: feed-giraffes\ndescription: How to feed them.\n---\nWith leaves.\n",
        ["task.toml"] = '[agent]\nuser = "worker"\n[environment]\nallow_internet = false\nskills_dir = "/given/skills"\n' .. (takes_mcp and MCP or ""),
        ["tests/test.sh"] = tasks.check "grep -qx worker /tmp/answer",
      }
      local command = "id -un > /tmp/answer"
      local step = agent == "codex" and model.calls("exec_command", ('{"cmd": %q}'):format(command)) or trials.runs(agent, command)
      local endpoint <close> = model.serve { step, trials.DONE }
      local run <close> = tasks.run({ a = task }, endpoint:flags { "--agent", agent })
      trials.assert_outcome("pass", run)
      support.assert_contains(trials.sent(endpoint, 2), "feed-giraffes")
      assert.equal(takes_mcp, trials.sent(endpoint, 2):find "count_zebras" ~= nil)
    end)
  end
end)
