-- The real agents on a Harbor task that gives them a user, skills and an MCP server.
local model = require "support.model"
local support = require "support"
local tasks = require "suites.harbor.tasks"
local trials = require "agents.trials"

-- It has one tool. Given a port it speaks HTTP, and otherwise it uses stdio.
local SERVER = [[
use IO::Socket::INET;
my ($tool, $port) = @ARGV;
sub answer {
  my ($id) = /"id":\s*(\d+|"[^"]*")/ or return "";
  my ($version) = /"protocolVersion":\s*("[^"]*")/;
  my $answer = '"error":{"code":-32601,"message":"No such method."}';
  $answer = qq("result":{"protocolVersion":$version,"capabilities":{"tools":{}},)
    . '"serverInfo":{"name":"a","version":"1"}}' if /"initialize"/;
  $answer = qq("result":{"tools":[{"name":"$tool","description":"Counts.",)
    . '"inputSchema":{"type":"object","properties":{}}}]}' if /"tools\/list"/;
  return qq({"jsonrpc":"2.0","id":$id,$answer}\n);
}
$| = 1;
unless ($port) { print answer() while <STDIN>; exit }
my $listener = IO::Socket::INET->new(LocalPort => $port, Listen => 9);
while (my $client = $listener->accept) {
  next if fork;
  my $head = do { local $/ = "\r\n\r\n"; <$client> };
  read $client, $_, $head =~ /content-length: (\d+)/i ? $1 : 0;
  my $body = answer();
  my $status = $head !~ /^POST/ ? 405 : $head !~ /x-pass: word/i ? 403 : $body ? 200 : 202;
  print $client "HTTP/1.1 $status .\r\nContent-Type: application/json\r\nConnection: close\r\n",
    "Content-Length: ", length $body, "\r\n\r\n", $body;
  exit;
}]]

local COMPOSE = [[
services:
  farm:
    image: ${MAIN_IMAGE_NAME}
    command: perl /given/server.pl count_goats 8000
]]
local DOCKERFILE = "FROM %s\nRUN useradd -m worker\nCOPY . /given\nWORKDIR /tmp\n"
local SKILL = "---\nname: feed-giraffes\ndescription: How to feed them.\n---\nWith leaves.\n"
local SETTINGS = [[
[agent]
user = "worker"
[environment]
allow_internet = false
skills_dir = "/given/skills"
]]
local MCP = [=[
[[environment.mcp_servers]]
name = "zoo"
transport = "stdio"
command = "perl"
args = ["/given/server.pl", "count_zebras"]
[[environment.mcp_servers]]
name = "farm"
transport = "streamable-http"
url = "http://farm:8000/mcp"
headers = { X-Pass = "word" }
]=]

local TAKES_MCP = { ["claude-code"] = true, codex = true, opencode = true, pi = false }

describe("what a task hands over", function()
  for agent, takes_mcp in pairs(TAKES_MCP) do
    it("reaches the model through " .. agent, function()
      local task = {
        ["environment/Dockerfile"] = DOCKERFILE:format(support.BASE.from),
        ["environment/docker-compose.yaml"] = COMPOSE,
        ["environment/server.pl"] = SERVER,
        ["environment/skills/feed-giraffes/SKILL.md"] = SKILL,
        ["task.toml"] = SETTINGS .. (takes_mcp and MCP or ""),
        ["tests/test.sh"] = tasks.check "grep -qx worker /tmp/answer",
      }
      local command = "id -un > /tmp/answer"
      local step = agent == "codex" and model.calls("exec_command", ('{"cmd": %q}'):format(command))
        or trials.runs(agent, command)
      local endpoint <close> = model.serve { step, trials.DONE }
      local run <close> = tasks.run({ a = task }, endpoint:flags { "--agent", agent })
      trials.assert_outcome("pass", run)
      support.assert_contains(trials.sent(endpoint, 2), "feed-giraffes")
      assert.equal(takes_mcp, trials.sent(endpoint, 2):find "count_zebras" ~= nil)
      assert.equal(takes_mcp, trials.sent(endpoint, 2):find "count_goats" ~= nil)
    end)
  end
end)
